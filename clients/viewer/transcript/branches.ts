// Which of a rollout's conversations is shown. A URL names one by a message, and means the first that has it.

import type { Branch, Entry, Outline } from './outline.ts';

const isOn = ({ messages }: Branch, { anchor }: Entry): boolean => anchor === undefined || messages.includes(anchor);

/** The one that is named, unless the target is not on it. */
export function branchTo({ branches }: Outline, named = '', target?: Entry): Branch | undefined {
  const leading = branches.filter((branch) => !target || isOn(branch, target));
  return leading.find(({ messages }) => messages.includes(named)) ?? leading[0];
}

/** Its messages in their order, with the grades of those and of the whole rollout. */
export function entriesOn({ entries }: Outline, branch: Branch | undefined): readonly Entry[] {
  if (!branch) return entries;
  const byId = new Map(entries.map((entry) => [entry.id, entry]));
  const [own, messages] = [new Set(branch.messages), branch.messages.values()];
  return entries
    .filter(({ anchor }) => anchor === undefined || own.has(anchor))
    .map((entry) => (own.has(entry.id) ? (byId.get(messages.next().value as string) as Entry) : entry));
}

/** The messages that can stand in this one's place, itself among them. Those that open conversations are no fork. */
export function choicesAt({ branches }: Outline, { messages }: Branch, id: string): string[] {
  const at = messages.indexOf(id);
  const alike = at < 1 ? [] : branches.filter((other) => other.messages[at - 1] === messages[at - 1]);
  return [...new Set(alike.flatMap((other) => other.messages[at] ?? []))];
}
