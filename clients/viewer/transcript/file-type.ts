/** Raster formats only, by their first bytes in hex. An SVG can hold script, and a record can claim any type. */
const SIGNATURES = {
  png: /^89504e470d0a1a0a/,
  jpeg: /^ffd8ff/,
  gif: /^474946383[79]61/,
  webp: /^52494646.{8}57454250/,
};

/** Types that are safe to take the record's word for, since nothing runs when such a file is opened. */
const EXTENSIONS = new Map([
  ['application/json', 'json'],
  ['application/pdf', 'pdf'],
  ['application/zip', 'zip'],
  ['application/gzip', 'gz'],
  ['audio/mpeg', 'mp3'],
  ['audio/wav', 'wav'],
  ['video/mp4', 'mp4'],
  ['video/webm', 'webm'],
]);

/** Such as `png`. */
function rasterFormatOf(payload: ArrayBuffer): string | undefined {
  const head = Array.from(new Uint8Array(payload.slice(0, 12)), (byte) => byte.toString(16).padStart(2, '0')).join('');
  return Object.entries(SIGNATURES).find(([, signature]) => signature.test(head))?.[0];
}

export function rasterOf(payload: ArrayBuffer): Blob | null {
  const format = rasterFormatOf(payload);
  return format ? new Blob([payload], { type: `image/${format}` }) : null;
}

/** The extension is always ours, so that an id cannot make a payload a program or a page. */
export function fileNameOf(id: string, contentType: string, payload: ArrayBuffer): string {
  const type = contentType.split(';', 1).join().trim().toLowerCase();
  // `text/plain` is also what a record says when it says nothing.
  const isText = /^text\/|xml$/.test(type) && !new Uint8Array(payload.slice(0, 4096)).includes(0);
  const extension = `.${rasterFormatOf(payload) ?? EXTENSIONS.get(type) ?? (isText ? 'txt' : 'bin')}`;
  return id.slice(-150) + (id.endsWith(extension) ? '' : extension);
}
