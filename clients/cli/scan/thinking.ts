// Many trainers keep a reply as it was sampled, with the reasoning inside its text.

/** A block that is cut off runs to the end. */
const BLOCKS = /<(think|thinking)>.*?(?:<\/\1>|$)|<\|channel\|>analysis.*?(?:<\|end\|>|$)/gs;
/** A chat template may open the block itself, so that only its end is in the reply. */
const OPENED_BY_TEMPLATE = /^.*?<\/think>/s;
const CLOSED_BLOCKS = /<(think|thinking)>(?:(?!<\1>).)*?<\/\1>|<\|channel\|>analysis.*?(?:<\|end\|>|$)/gs;

export const replyWithoutThinking = (text: string): string =>
  text.replace(BLOCKS, '').replace(OPENED_BY_TEMPLATE, '').trimStart();

/** Whether all the rest of a reply goes as reasoning. It may only have named the tag, or be hiding behind it. */
export const endsInThinking = (text: string): boolean => /<think(?:ing)?>/.test(text.replace(CLOSED_BLOCKS, ''));

/** A prompt holds earlier replies, and may name an opening tag in its instructions. */
export const promptWithoutThinking = (text: string): string => text.replace(CLOSED_BLOCKS, '');
