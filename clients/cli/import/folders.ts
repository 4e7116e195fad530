import { dirname, resolve } from 'node:path';
import { withoutStart } from './path.ts';

/** A rollout of a trainer that writes a file a step. */
interface Sighting {
  readonly format: string;
  readonly id: string;
  readonly step?: number;
  readonly dataset?: string;
}

/** Two folders with a file for the same step are two runs, or training and validation. Their mean would be neither's. */
export class Folders {
  /** Where each step of a dataset was first seen. */
  readonly #steps = new Map<string, { file: string; id: string }>();
  readonly #refused = new Map<string, string>();

  /**
   * For each file's first rollout, before anything is stored. Both folders are then refused whole: which comes first
   * means nothing, and what was stored of either would be stored again under the --dataset that tells them apart.
   */
  survey(file: string, rollout: Sighting): void {
    const rival = this.#rivalOf(file, rollout);
    // A copy of the folder is no rival.
    if (!rival || rival.id === rollout.id) return;
    for (const [own, other] of [
      [file, rival.file],
      [rival.file, file],
    ] as const) {
      if (this.#refused.has(folderKey(own, rollout))) continue;
      this.#refused.set(
        folderKey(own, rollout),
        `${dirname(own)}: not imported. ${doubt(rollout, other)} ` +
          'Import each folder with its own --dataset, or both with the same one to join them',
      );
    }
  }

  refusal(file: string, rollout: Sighting): string | undefined {
    return this.#refused.get(folderKey(file, rollout));
  }

  /** Why a rollout must not be stored, if so. That holds for its folder's later steps too. */
  objection(file: string, rollout: Sighting): string | undefined {
    const refusal = this.refusal(file, rollout);
    if (refusal) return refusal;
    const rival = this.#rivalOf(file, rollout);
    const objection =
      rival && `${dirname(file)}: not imported. ${doubt(rollout, rival.file)} Import it with a --dataset of its own`;
    if (objection) this.#refused.set(folderKey(file, rollout), objection);
    return objection;
  }

  #rivalOf(file: string, { format, step, dataset, id }: Sighting): { file: string; id: string } | undefined {
    if (step === undefined) return undefined;
    const key = JSON.stringify([format, step, dataset]);
    const first = this.#steps.get(key) ?? { file, id };
    this.#steps.set(key, first);
    return runOf(first.file) === runOf(file) ? undefined : first;
  }
}

const runOf = (file: string): string => dirname(withoutStart(resolve(file)));

const folderKey = (file: string, { format, dataset }: Sighting): string =>
  JSON.stringify([format, dataset, dirname(file)]);

const doubt = ({ step }: Sighting, other: string): string =>
  `Step ${step} is in ${other} too, and nothing tells whether one is validation, another run or a resumed one.`;
