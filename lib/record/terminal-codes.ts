// biome-ignore-all lint/suspicious/noControlCharactersInRegex: control characters are this file's subject.

/** The codes that a transcript does not show: colours, moves of the cursor, and what `tput sgr0` sends with its reset. */
export const TERMINAL_CODES = /\x1b(?:\[\??[\d;]*[A-Za-z]|\(B)/g;

export const mayHaveCodes = (text: string): boolean => text.includes('\x1b');

/** What is no whole code stays. */
export const stripCodes = (text: string): string => text.replace(TERMINAL_CODES, '');
