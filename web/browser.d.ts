// What browsers have and TypeScript 4 does not yet know.
declare class DecompressionStream extends TransformStream<Uint8Array, Uint8Array> {
  constructor(format: 'gzip');
}
