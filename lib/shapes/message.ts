// What is read of a record to show it to a person.

import { FIELDS, PUBLIC_COLUMNS } from '../record/fields.ts';

/** Every field but the per-token lists and the payload, which are large, and are fetched apart. */
export const MESSAGE_COLUMNS = PUBLIC_COLUMNS.filter((name) => !FIELDS[name].kind.endsWith('_list'));

/** The most telling first. */
export const TEXT_FIELDS = ['content', 'model_output_string', 'rationale', 'problem_text', 'model_input_string'] as const;
