/** V8 builds its tables from this many characters of what it looks for. Past them, it can take their number times the text's. */
const NATIVE_LENGTH = 250;

/** Makes a test for whether a text holds `part`, in time that is linear in the text. Knuth, Morris and Pratt's method. */
export function substringTest(part: string): (text: string) => boolean {
  if (part.length <= NATIVE_LENGTH) return (text) => text.includes(part);
  // For each length that has matched, how much of it still does after a mismatch.
  const fallback = new Int32Array(part.length + 1);
  const extend = (matched: number, unit: number): number => {
    let length = matched;
    while (length > 0 && part.charCodeAt(length) !== unit) length = fallback[length] as number;
    return part.charCodeAt(length) === unit ? length + 1 : 0;
  };
  for (let at = 1; at < part.length; at++) fallback[at + 1] = extend(fallback[at] as number, part.charCodeAt(at));
  const head = part.slice(0, NATIVE_LENGTH);
  return (text) => {
    let matched = 0;
    for (let at = text.indexOf(head); at >= 0 && at < text.length && matched < part.length; at++)
      matched = extend(matched, text.charCodeAt(at));
    return matched === part.length;
  };
}
