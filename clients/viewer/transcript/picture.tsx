import type { VNode } from 'preact';
import { useEffect, useMemo, useRef, useState } from 'preact/hooks';
import { Button } from '../parts/controls.tsx';

/** An image, which a click enlarges to fill the window. */
export function Picture({ image, label }: { image: Blob; label: string }): VNode {
  const url = useMemo(() => URL.createObjectURL(image), [image]);
  useEffect(() => () => URL.revokeObjectURL(url), [url]);
  const [isEnlarged, setIsEnlarged] = useState(false);
  return (
    <>
      <button type="button" class="picture" title="Enlarge" onClick={() => setIsEnlarged(true)}>
        <img src={url} alt={label} />
      </button>
      {isEnlarged && <Enlarged url={url} label={label} onClose={() => setIsEnlarged(false)} />}
    </>
  );
}

function Enlarged({ url, label, onClose }: { url: string; label: string; onClose: () => void }): VNode {
  const dialog = useRef<HTMLDialogElement>(null);
  const [isFitted, setIsFitted] = useState(true);
  useEffect(() => dialog.current?.showModal(), []);
  return (
    <dialog
      ref={dialog}
      class="enlarged"
      aria-label={label}
      onClose={onClose}
      onKeyDown={(event) => event.stopPropagation()}
    >
      <header>
        <Button label={isFitted ? 'Actual size' : 'Fit to window'} onClick={() => setIsFitted(!isFitted)} />
        <Button label="Close" onClick={() => dialog.current?.close()} />
      </header>
      <button type="button" class="picture" tabIndex={-1} onClick={() => dialog.current?.close()}>
        <img src={url} alt="" class={isFitted ? 'fitted' : undefined} />
      </button>
    </dialog>
  );
}
