import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { saveFile } from '../save-file.ts';
import { Button } from './controls.tsx';

interface DownloadProps {
  readonly name: string | ((bytes: ArrayBuffer) => string);
  readonly load: () => Promise<ArrayBuffer>;
}

export function DownloadButton({ name, load }: DownloadProps): VNode {
  const [failure, setFailure] = useState<string>();
  const save = async (): Promise<void> => {
    setFailure(undefined);
    const bytes = await load();
    saveFile(typeof name === 'string' ? name : name(bytes), bytes);
  };
  return (
    <>
      <Button label="Download" onClick={() => save().catch((error) => setFailure(error.message))} />
      {failure && (
        <span class="warning" role="alert">
          {failure}
        </span>
      )}
    </>
  );
}
