import { stringifyJson } from '../../../lib/record/json/values.ts';

// One spelling for a value, however its file was saved: keys in order, no spaces, 1 for 1.0. It comes in pieces, so
// that a long row is never held as text a second time.

const PIECE_LENGTH = 65_536;

export function writeCanonical(whole: unknown, take: (piece: string) => void): void {
  let pending = '';
  const write = (text: string): void => {
    pending += text;
    if (pending.length < PIECE_LENGTH) return;
    take(pending);
    pending = '';
  };
  const writeLongText = (text: string): void => {
    write('"');
    for (let at = 0, end = 0; at < text.length; at = end) {
      // Not between the halves of a surrogate pair, which would then be escaped.
      end = at + PIECE_LENGTH + Number((text.codePointAt(at + PIECE_LENGTH - 1) ?? 0) > 0xffff);
      write(JSON.stringify(text.slice(at, end)).slice(1, -1));
    }
    write('"');
  };
  const writeValue = (value: unknown): void => {
    if (typeof value === 'string' && value.length > PIECE_LENGTH) writeLongText(value);
    else if (typeof value !== 'object' || value === null) write(stringifyJson(value));
    else if (Array.isArray(value)) writeList(value);
    else writeObject(value as Record<string, unknown>);
  };
  const writeList = (list: readonly unknown[]): void => {
    write('[');
    for (let at = 0; at < list.length; at += PIECE_LENGTH) {
      const items = list.length > PIECE_LENGTH ? list.slice(at, at + PIECE_LENGTH) : list;
      if (items.every((item) => Number.isFinite(item) && !Object.is(item, -0)))
        write((at > 0 ? ',' : '') + JSON.stringify(items).slice(1, -1));
      else
        items.forEach((item, nth) => {
          if (at + nth > 0) write(',');
          writeValue(item);
        });
    }
    write(']');
  };
  const writeObject = (members: Record<string, unknown>): void => {
    const keys = Object.keys(members).filter((key) => members[key] !== undefined);
    write('{');
    keys.sort().forEach((key, nth) => {
      write(`${nth > 0 ? ',' : ''}${JSON.stringify(key)}:`);
      writeValue(members[key]);
    });
    write('}');
  };
  writeValue(whole);
  take(pending);
}
