// What is asked and answered about stores as runs: their config and tags, and the lists of them.

import * as z from 'zod/mini';
import { MIB } from '../base/limits.ts';
import { count, described, noted, optional } from './described.ts';
import { expected, Flag, JSON_MEMBERS, Text, wholeNumber } from './request.ts';
import { Observation, StoreInfo } from './store.ts';

export const CONFIG_BYTES = MIB;
/** Tags are in the manifest, which every add reads. */
export const MOST_TAGS = 32;
const TAG_BYTES = 64;
/** So many stores fit a reply, whatever their tags. */
export const STORES_AT_ONCE = 1000;

const isTag = (text: string): boolean =>
  /^[^,\p{Cc}\p{Cs}]+$/u.test(text) && new TextEncoder().encode(text).length <= TAG_BYTES;

const Tag = Text.check(
  z.refine(isTag, expected(`1 to ${TAG_BYTES} bytes of text, with no comma or control character`)),
);
const Tags = z.array(Tag, expected('a list of tags')).check(z.maxLength(MOST_TAGS, `give at most ${MOST_TAGS} tags`));

/** Callers give a value. The server keeps it as the JSON that was sent, so that a number has every digit. */
function json(note: z.core.JSONSchemaMeta, isRight = (_text: string) => true) {
  const text = z.unknown().check(z.refine((sent) => isRight(sent as string), 'expected an object'));
  const member = noted(z.optional(text as z.ZodMiniType as z.ZodMiniType<string>), note);
  JSON_MEMBERS.add(member);
  return member;
}

export const CreateRequest = z.strictObject({
  name: described(z.string(expected('text')), 'Such as "run-1": 1 to 128 letters, digits, "_", "." or "-".'),
  config: json({ description: "The run's settings: any JSON, of up to 1 MiB." }),
  tags: z.optional(Tags),
  storage_options: z.optional(z.null("every store lives in the server's own storage; leave it out")),
});

export const UpdateRequest = z.strictObject({
  config: json({ description: 'Takes the place of the whole config. Null removes it.' }),
  merge_config: json(
    { type: 'object', additionalProperties: {}, description: 'Sets these keys of the config, and leaves its others.' },
    (text) => text.startsWith('{'),
  ),
  tags: optional(Tags, 'Takes the place of all the tags.'),
  add_tags: z.optional(Tags),
  remove_tags: z.optional(Tags),
  if_attempt: optional(wholeNumber(), 'If a rewind has ended this attempt, it is a 409 and changes nothing.'),
});

export const InfoQuery = z.strictObject({ config: optional(Flag, 'False leaves the config out.') });

export const StoresQuery = z.strictObject({
  tag: optional(z.array(Tag, expected('a list of tags')), 'Only the stores that have all of these.'),
  search: optional(Text, 'Only the stores that have each of these words within their name or a tag, in any case.'),
  from: optional(Text, 'The name at which to start. Pass back `next` to go on.'),
  limit: optional(wholeNumber(1), 'The most to return; fewer if the time runs out. There is no default.'),
});

export const StoreEntry = z.object({
  ...z.pick(StoreInfo, { name: true, uri: true, tags: true }).shape,
  error: optional(z.string(), 'Why the store, or a part of this entry, could not be read.'),
});

export const LastStep = z.object({
  step: z.int(),
  reward: described(z.nullable(z.number()), 'The mean of its finite rewards.'),
  rollouts: count('Those that have a reward.'),
});

const counts = z.pick(Observation, {
  row_count: true,
  unflushed_rows: true,
  bytes: true,
  version: true,
  last_updated: true,
});

export const RunEntry = z.object({
  ...StoreEntry.shape,
  ...z.partial(counts).shape,
  last_step: optional(LastStep, 'The greatest step that has a reward, if any has.'),
});

const next = optional(z.string(), 'Pass it as `from` to go on. Absent at the end.');

export const StoreList = z.object({ stores: z.array(StoreEntry), next });
export const RunList = z.object({ stores: z.array(RunEntry), next });

export type CreateRequest = z.infer<typeof CreateRequest>;
export type UpdateRequest = z.infer<typeof UpdateRequest>;
export type StoresQuery = z.infer<typeof StoresQuery>;
export type StoreEntry = z.infer<typeof StoreEntry>;
export type LastStep = z.infer<typeof LastStep>;
export type RunEntry = z.infer<typeof RunEntry>;
export type RunList = z.infer<typeof RunList>;
