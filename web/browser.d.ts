// What browsers have and TypeScript 4 does not yet know.
declare class DecompressionStream extends TransformStream<Uint8Array, Uint8Array> {
  constructor(format: 'gzip');
}

interface Uint8ArrayConstructor {
  fromBase64?(text: string): Uint8Array;
}
