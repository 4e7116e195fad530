// Changes a store's config and tags in one commit. It applies to the manifest that it commits to, so that of two changes at
// one time neither is lost. Making one twice does no harm.

import { isDeepStrictEqual } from 'node:util';
import { invalid, quote, RolloutStoreError } from '../../base/errors.ts';
import { attemptOf } from '../../format/attempts.ts';
import type { Manifest } from '../../format/manifest.ts';
import { JsonScanner } from '../../record/json/scanner.ts';
import { readJsonText } from '../../record/json/values.ts';
import { MOST_TAGS, type UpdateRequest } from '../../shapes/catalog.ts';
import { checkConfigSize, fetchConfig, NO_CONFIG, readConfig, writeConfig } from '../files/config.ts';
import { commitPending } from '../pending/sign.ts';
import { commit } from '../state/commit.ts';
import type { Store } from '../state/runtime.ts';
import { untilDone } from '../state/snapshot.ts';

export async function updateStore(
  store: Store,
  request: UpdateRequest,
): Promise<{ manifest: Manifest; config: string }> {
  const contested = request.add_tags?.find((tag) => request.remove_tags?.includes(tag));
  if (contested) throw invalid(`remove_tags: ${quote(contested)} is in add_tags too; keep one`);
  return untilDone(store, async (start) => {
    const { manifest } = start;
    requireAttempt(manifest, request);
    // A config that is replaced whole need not be readable.
    const held = request.config ? await fetchConfig(store, manifest) : (await readConfig(store, manifest)).config;
    const config = merged(request.config ?? (held as string), request.merge_config);
    checkConfigSize(config);
    const [tags, isNew] = [tagsAfter(manifest, request), config !== held];
    if (!isNew && isDeepStrictEqual(tags, manifest.tags)) return { manifest, config };

    const file = isNew ? await writeConfig(store, manifest, config) : manifest.config;
    // Cleanup has to come for the file that is replaced, or for this one if the commit is lost.
    const committed = await (isNew ? commitPending : commit)(store, start, {
      table: isNew ? file?.path : undefined,
      apply(current) {
        if (current.config?.path !== manifest.config?.path) return undefined;
        requireAttempt(current, request);
        return { ...current, config: file, tags: tagsAfter(current, request), updates: (current.updates ?? 0) + 1 };
      },
    });
    return committed && { manifest: committed.manifest, config };
  });
}

function requireAttempt(manifest: Manifest, { if_attempt }: UpdateRequest): void {
  const current = attemptOf(manifest);
  if (if_attempt === undefined || if_attempt === current) return;
  if (if_attempt > current) throw invalid(`if_attempt: the store is only in attempt ${current}; give that`);
  throw new RolloutStoreError('FENCED', `if_attempt: a rewind has ended attempt ${if_attempt}, so nothing was changed`);
}

function tagsAfter(manifest: Manifest, request: UpdateRequest): Manifest['tags'] {
  const { tags = manifest.tags ?? [], add_tags = [], remove_tags = [] } = request;
  const after = [...new Set([...tags, ...add_tags])].filter((tag) => !remove_tags.includes(tag));
  if (after.length > MOST_TAGS)
    throw invalid(`add_tags: the store would have ${after.length} tags, and may have ${MOST_TAGS}; remove some`);
  return after.length > 0 ? after : undefined;
}

function merged(config: string, changes: string | undefined): string {
  if (changes === undefined) return config;
  if (config !== NO_CONFIG && !config.startsWith('{'))
    throw invalid("merge_config: the store's config is not an object; replace it whole, with config");
  const members = new Map([...(config === NO_CONFIG ? [] : membersOf(config)), ...membersOf(changes)]);
  return `{${[...members].map(([key, value]) => `${JSON.stringify(key)}:${value}`).join(',')}}`;
}

function membersOf(json: string): [key: string, json: string][] {
  const scanner = new JsonScanner(Buffer.from(json));
  const members: [string, string][] = [];
  scanner.object((key) => members.push([key, readJsonText(scanner)]));
  return members;
}
