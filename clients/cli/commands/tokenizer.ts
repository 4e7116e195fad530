import { readFile } from 'node:fs/promises';
import { invalid, messageOf } from '../../../lib/base/errors.ts';
import { describeTokenizer } from '../../typescript/tokenizer.ts';
import { answer, connectTo, defineCommand } from '../command.ts';
import { counted } from '../terminal.ts';

defineCommand(
  'tokenizer <store> [file]',
  'give a store its Hugging Face tokenizer.json, so that the viewer shows tokens as text',
  ['tokenizer run-1 checkpoint-500/tokenizer.json', 'tokenizer run-1'],
).action(async (name: string, path: string | undefined) => {
  const store = await connectTo(name);
  if (path === undefined) {
    const tokenizer = await describeTokenizer(store.remote);
    return answer(
      { tokenizer },
      tokenizer
        ? `${name} has a tokenizer, set at ${new Date(tokenizer.updated_at).toISOString()}.`
        : `${name} has no tokenizer. Name a tokenizer.json to give it one.`,
    );
  }
  const file = await readFile(path).catch((error) => {
    throw invalid(`${path}: cannot be read (${messageOf(error)}); name a tokenizer.json`);
  });
  const result = await store.setTokenizer(file);
  await answer(result, `${name} now has a tokenizer of ${counted(result.vocab_size, 'token')}.`);
});
