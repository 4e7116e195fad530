import type { VNode } from 'preact';
import { bytes } from '../format.ts';
import { DownloadButton } from '../parts/download-button.tsx';
import { Loaded } from '../parts/states.tsx';
import { place } from '../place.ts';
import { type RolloutRecord, StoreReader } from '../store-reader.ts';
import { useLoad } from '../use-load.ts';
import { fileNameOf, rasterOf } from './file-type.ts';
import { Picture } from './picture.tsx';
import { tensorsOf } from './tokens/tensors.ts';

const MAX_INLINE_BYTES = 16 * 2 ** 20;

export function Payload({ record }: { record: RolloutRecord }): VNode {
  const { id, artifact_type, content_type = '' } = record;
  const size = Number(record.payload_size);
  const tensors = tensorsOf(record);
  // A payload is fetched unasked only if it is small, or its record calls it an image.
  const isWorthALook =
    size <= (artifact_type === 'image' || content_type.startsWith('image/') ? MAX_INLINE_BYTES : 2 ** 20);
  return (
    <div class="payload">
      {isWorthALook && tensors.length === 0 && <Raster id={id} />}
      {tensors.map(({ name, dtype, shape }) => (
        <div key={name} class="tensor mono">
          <bdi>{name}</bdi>{' '}
          <span class="muted">
            {dtype} [{shape.join(', ')}]
          </span>
        </div>
      ))}
      <p>
        <small>
          {tensors.length > 0 ? 'safetensors' : content_type} · {bytes(size)}
        </small>
        <DownloadButton
          name={(payload) => fileNameOf(id, content_type, payload)}
          load={() => new StoreReader(place.store).payload(id)}
        />
      </p>
    </div>
  );
}

function Raster({ id }: { id: string }): VNode {
  const image = useLoad((reader) => reader.payload(id).then(rasterOf), [id]);
  return <Loaded from={image}>{(found) => found && <Picture image={found} label={`The payload of ${id}`} />}</Loaded>;
}
