import type { VNode } from 'preact';
import { bytes } from '../format.ts';
import { DownloadButton } from '../parts/download-button.tsx';
import { Loaded } from '../parts/states.tsx';
import { type RolloutRecord, StoreReader } from '../store-reader.ts';
import { useLoad } from '../use-load.ts';
import { fileNameOf, rasterFormatOf } from './file-type.ts';
import { Picture } from './picture.tsx';

const MAX_INLINE_BYTES = 16 * 2 ** 20;

interface PayloadProps {
  readonly store: string;
  readonly record: RolloutRecord;
}

export function Payload({ store, record }: PayloadProps): VNode {
  const { id, artifact_type, content_type = '' } = record;
  const size = Number(record.payload_size);
  // A payload is fetched unasked only if it is small, or its record calls it an image.
  const isWorthALook =
    size <= (artifact_type === 'image' || content_type.startsWith('image/') ? MAX_INLINE_BYTES : 2 ** 20);
  return (
    <div class="payload">
      {isWorthALook && <Raster store={store} record={record} />}
      <p>
        <small>
          {content_type} · {bytes(size)}
        </small>
        <DownloadButton
          name={(payload) => fileNameOf(id, content_type, payload)}
          load={() => new StoreReader(store).payload(id)}
        />
      </p>
    </div>
  );
}

function Raster({ store, record: { id } }: PayloadProps): VNode {
  const image = useLoad(
    async (signal) => {
      const payload = await new StoreReader(store, signal).payload(id);
      const format = rasterFormatOf(payload);
      return format ? new Blob([payload], { type: `image/${format}` }) : null;
    },
    [id],
  );
  return <Loaded from={image}>{(found) => found && <Picture image={found} label={`The payload of ${id}`} />}</Loaded>;
}
