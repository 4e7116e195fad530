import type { Reading } from './condition.ts';

/** A step that is still filling may hold for a moment by chance: its first label alone is a rate of 0 or 100%. */
const SETTLE_MS = 60_000;

/** Finds the steps at which a condition starts to hold. Each stretch of steps in which it holds is told of once. */
export class Onsets {
  /** Steps, and not starts, since late labels can move the start of a stretch or join two. */
  readonly #told = new Set<number>();
  #newest = { state: '', sinceMs: 0 };
  #isFirstLook = true;

  /** Takes every step's reading, in order. At the first look, a stretch that has ended already is no news. */
  next(readings: readonly Reading[], nowMs: number): Reading[] {
    const settled = this.#isNewestSettled(readings, nowMs) ? readings : readings.slice(0, -1);
    const stretches: Reading[][] = [];
    for (const [nth, reading] of settled.entries()) {
      if (reading.holds && !settled[nth - 1]?.holds) stretches.push([]);
      if (reading.holds) stretches.at(-1)?.push(reading);
    }
    const isNews = (stretch: Reading[]): boolean =>
      !stretch.some(({ step }) => this.#told.has(step)) && !(this.#isFirstLook && stretch.at(-1) !== settled.at(-1));
    const onsets = stretches.filter(isNews).map(([first]) => first as Reading);
    for (const { step } of stretches.flat()) this.#told.add(step);
    this.#isFirstLook = false;
    return onsets;
  }

  /** Whether it rests on as many rollouts as the step before it (the first, on all its own), or has stopped changing. */
  #isNewestSettled(readings: readonly Reading[], nowMs: number): boolean {
    const [before, newest] = [readings.at(-2), readings.at(-1)];
    const state = `${newest?.step} ${newest?.rollouts}`;
    if (state !== this.#newest.state) this.#newest = { state, sinceMs: nowMs };
    return (
      (newest?.rollouts ?? 0) >= (before?.rollouts ?? newest?.outOf ?? 0) || nowMs - this.#newest.sinceMs >= SETTLE_MS
    );
  }
}
