import { dirname, resolve } from 'node:path';
import type { Found } from './dump.ts';
import { withoutStart } from './path.ts';

/** Two folders with a file for the same step are two runs, or training and validation. Their mean would be neither's. */
export class Folders {
  /** Where each step of a dataset was first seen. */
  readonly #steps = new Map<string, { file: string; id: string }>();
  readonly #refused = new Map<string, string>();

  /**
   * For each file's first rollout, before anything is stored. Both folders are then refused whole: which comes first
   * means nothing, and what was stored of either would be stored again under the --dataset that tells them apart.
   */
  survey(file: string, rollout: Found): void {
    const rival = this.#rivalOf(file, rollout);
    // A copy of the folder is no rival.
    if (!rival || rival.id === rollout.id) return;
    const cure = 'Import each folder with its own --dataset, or both with the same one to join them';
    this.#refuse(file, rollout, rival.file, cure);
    this.#refuse(rival.file, rollout, file, cure);
  }

  refusal(file: string, rollout: Found): string | undefined {
    return this.#refused.get(folderKey(file, rollout));
  }

  /** Why a rollout must not be stored, if so. That holds for its folder's later steps too. */
  objection(file: string, rollout: Found): string | undefined {
    const rival = this.refusal(file, rollout) ? undefined : this.#rivalOf(file, rollout);
    if (rival) this.#refuse(file, rollout, rival.file, 'Import it with a --dataset of its own');
    return this.refusal(file, rollout);
  }

  #refuse(file: string, rollout: Found, other: string, cure: string): void {
    const doubt = `Step ${rollout.step} is in ${other} too, and nothing tells whether one is validation, another run or a resumed one.`;
    if (!this.refusal(file, rollout))
      this.#refused.set(folderKey(file, rollout), `${dirname(file)}: not imported. ${doubt} ${cure}`);
  }

  #rivalOf(file: string, { format, step, dataset, id }: Found): { file: string; id: string } | undefined {
    if (step === undefined) return undefined;
    const key = JSON.stringify([format, step, dataset]);
    const first = this.#steps.get(key) ?? { file, id };
    this.#steps.set(key, first);
    return runOf(first.file) === runOf(file) ? undefined : first;
  }
}

const runOf = (file: string): string => dirname(withoutStart(resolve(file)));

const folderKey = (file: string, { format, dataset }: Found): string =>
  JSON.stringify([format, dataset, dirname(file)]);
