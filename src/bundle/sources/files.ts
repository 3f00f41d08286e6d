import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { InputError } from '../../index.js';
import type { Tree, Workspace } from './workspace.js';

type File = readonly [name: string, content: string | Buffer];

/** Each key becomes a file, as in a mounted volume. */
export function writeConfigMap(
  name: string,
  { data = {}, binaryData = {} }: { data?: Record<string, string>; binaryData?: Record<string, string> },
  workspace: Workspace,
): Promise<Tree> {
  const binary = Object.entries(binaryData).map(([key, text]): File => [key, Buffer.from(text, 'base64')]);
  return writeFiles(`ConfigMap ${name}`, [...Object.entries(data), ...binary], workspace);
}

export async function writeFiles(label: string, files: File[], { home, signal }: Workspace): Promise<Tree> {
  const root = join(home, 'source');
  await mkdir(root);
  for (const [name, content] of files) {
    if (!/^(?!\.\.|\.$)[-.\w]+$/.test(name)) {
      throw new InputError(`${label}: ${JSON.stringify(name)} is not a file name`);
    }
    await writeFile(join(root, name), content, { signal });
  }
  return { root, target: root, label, handPicked: true };
}
