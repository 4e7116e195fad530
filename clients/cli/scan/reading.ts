// One rollout before the judge. A long one is read in order, and each reply goes along with the next part as notes.

import pMap from 'p-map';
import { quote } from '../../../lib/base/errors.ts';
import type { Judge } from './judge.ts';
import { MIN_PART_CHARS, sizeOf, takePart, taskOf } from './parts.ts';
import type { Passage } from './passages.ts';
import { messagesFor } from './prompt.ts';
import type { Question } from './question.ts';
import type { Piece } from './quotation.ts';
import { type Verdict, verdictIn } from './verdict.ts';

const IMAGES_AT_ONCE = 4;
/** Of a part, the most that repeats the task. */
const TASK_SHARE = 0.25;

export type Outcome =
  | { readonly kind: 'answer'; readonly value: number; readonly reason: string; cited: string[]; parts: number }
  /** A reply that is `unusable` was paid for, and a request that `failed` was not. */
  | { readonly kind: 'unusable' | 'failed' | 'stopped'; readonly why: string };

export interface Reader {
  readonly judge: Judge;
  readonly question: Question;
  readonly maxChars: number;
  payload(id: string): Promise<Buffer>;
}

export async function readRollout(reader: Reader, passages: readonly Passage[]): Promise<Outcome> {
  const { judge, question } = reader;
  let { maxChars } = reader;
  let unread: readonly Piece[] = passages;
  let earlier: Verdict | undefined;
  for (let nth = 1; ; ) {
    const task = nth > 1 ? taskOf(passages, unread[0] as Piece, maxChars * TASK_SHARE) : [];
    const [pieces, rest] = takePart(unread, maxChars - sizeOf(task));
    const images = await imagesOf(reader, pieces);
    const reply = await judge.ask(
      messagesFor(question, { nth, isLast: rest.length === 0, pieces, images, task, earlier }),
    );
    if (reply.kind === 'too_long') {
      maxChars = Math.floor(Math.min(maxChars, sizeOf([...task, ...pieces])) / 2);
      if (maxChars >= MIN_PART_CHARS) continue;
    }
    if (reply.kind !== 'text') {
      const cure = images.size > 0 ? '. If it reads no images, add --no-images' : '';
      return { kind: reply.kind === 'stopped' ? reply.kind : 'failed', why: reply.why + cure };
    }
    earlier = reply.isCutOff ? undefined : verdictIn(reply.text, question.answer);
    if (!earlier) {
      const fault = reply.isCutOff ? 'was cut off at its limit of tokens' : 'is not the answer that was asked for';
      return { kind: 'unusable', why: `The judge's reply ${fault}: ${quote(reply.text)}` };
    }
    if (rest.length === 0) {
      const ids = new Map(passages.map(({ number, id }) => [number, id]));
      const cited = earlier.citations.flatMap((number) => ids.get(number) ?? []);
      return { kind: 'answer', value: earlier.value, reason: earlier.reason, cited, parts: nth };
    }
    [unread, nth] = [rest, nth + 1];
  }
}

async function imagesOf({ payload }: Reader, pieces: readonly Piece[]): Promise<Map<Piece, string>> {
  const withUrl = async (piece: Piece): Promise<[Piece, string]> => [
    piece,
    `data:${piece.image?.type};base64,${(await payload(piece.id)).toString('base64')}`,
  ];
  const shown = pieces.filter(({ image }) => image);
  return new Map(await pMap(shown, withUrl, { concurrency: IMAGES_AT_ONCE }));
}
