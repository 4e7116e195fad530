import { batchOf, columnOf } from '../record/arrow/encode.ts';
import { isFieldName } from '../record/fields.ts';
import { recordJson } from '../record/json/output.ts';
import { floatJson } from '../record/numbers.ts';
import { fieldOfColumn, type RolloutCells, type RolloutColumn } from '../record/rollout-fields.ts';
import type { RolloutPage } from '../store/rollouts/list.ts';
import { arrowPayload, listJson } from './record-replies.ts';
import type { Payload } from './replies.ts';

export function rolloutsJson(page: RolloutPage, columns: readonly RolloutColumn[]): Promise<Payload> {
  // The columns that records have too are spelled as there. The others are all numbers.
  const numbers = columns.filter((name) => !isFieldName(name));
  const pieces = (cells: RolloutCells): string[] => [
    recordJson(cells).slice(0, -1),
    ...numbers.map((name) =>
      cells[name] === undefined ? '' : `,${JSON.stringify(name)}:${floatJson(cells[name] as number)}`,
    ),
    '}',
  ];
  return listJson('rollouts', page.items, pieces, page);
}

export function rolloutsArrow(page: RolloutPage, columns: readonly RolloutColumn[]): Payload {
  const encoded = columns.map((name) => columnOf(name, fieldOfColumn(name).kind, page.items, (cells) => cells[name]));
  return arrowPayload([batchOf(page.items.length, encoded)], page);
}
