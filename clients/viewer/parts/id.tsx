import type { VNode } from 'preact';

/** An id on one line. Where it does not fit, its start is cut. */
export const Id = ({ text }: { text: string }): VNode => (
  <span class="id clipped" title={text}>
    <bdi dir="ltr">{text}</bdi>
  </span>
);
