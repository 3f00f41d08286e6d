import type { Context } from '../operator/index.js';

export type Keys = Record<string, Buffer>;

/** The keys of a ConfigMap or Secret in the Bundle's namespace. A change to it starts another render. */
export async function readKeys(
  { read, namespace }: Pick<Context, 'read' | 'namespace'>,
  kind: 'ConfigMap' | 'Secret',
  name: string,
): Promise<Keys> {
  const object = await read({ apiVersion: 'v1', kind, namespace, name });
  if (!object) throw new Error(`${kind} ${namespace}/${name} does not exist`);
  return {
    ...decode(object.data, kind === 'Secret' ? 'base64' : 'utf8'),
    ...decode(object.binaryData, 'base64'),
  };
}

function decode(keys: unknown, encoding: BufferEncoding): Keys {
  const entries = Object.entries((keys ?? {}) as Record<string, string>);
  return Object.fromEntries(entries.map(([key, text]) => [key, Buffer.from(text, encoding)]));
}
