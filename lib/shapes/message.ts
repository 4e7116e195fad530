// What is read of a record to show it to a person.

import { FIELDS, PUBLIC_COLUMNS } from '../record/fields.ts';

/** Those with a value for each token. */
export const LIST_COLUMNS = PUBLIC_COLUMNS.filter((name) => FIELDS[name].kind.endsWith('_list'));

/** Every field but those and the payload, which are large, and are fetched apart. */
export const MESSAGE_COLUMNS = PUBLIC_COLUMNS.filter((name) => !LIST_COLUMNS.includes(name));

/** The most telling first. */
export const TEXT_FIELDS = [
  'content',
  'model_output_string',
  'rationale',
  'problem_text',
  'model_input_string',
] as const;
