import { invalid } from '../../base/errors.ts';
import { JsonScanner } from './scanner.ts';

/**
 * The encoding of JSON text, from its first two bytes. PowerShell's `>` writes UTF-16. Where that has no byte order
 * mark, the zero half of the first character shows it, since JSON starts with ASCII.
 */
export function encodingOf([first, second]: Uint8Array): 'utf-8' | 'utf-16le' | 'utf-16be' {
  if (first === 0 || (first === 0xfe && second === 0xff)) return 'utf-16be';
  return second === 0 || (first === 0xff && second === 0xfe) ? 'utf-16le' : 'utf-8';
}

/** Every JSON body is opened here. UTF-8 stays as it is, so that a bad byte is refused with its place. */
export function scanBody(body: Uint8Array): JsonScanner {
  const decoder = new TextDecoder(encodingOf(body), { fatal: true });
  try {
    const scanner = new JsonScanner(decoder.encoding === 'utf-8' ? body : Buffer.from(decoder.decode(body)));
    scanner.takeByteOrderMark();
    return scanner;
  } catch {
    throw invalid('body: starts as UTF-16 and is not valid UTF-16; save it as UTF-8');
  }
}
