import { readFileSync } from 'node:fs';
import { basename, dirname, resolve } from 'node:path';
import { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import { load, YAMLException } from 'js-yaml';
import { InputError } from '../manifest/errors.js';
import { isJsonObject, valueAt, type JsonObject } from '../manifest/object.js';
import { causeOf } from './file-error.js';

/** One kubeconfig, with its paths made absolute. An entry that is incomplete matters only once it is used. */
export function readKubeconfig(path: string): KubeConfig {
  try {
    const document = load(readFileSync(path, 'utf8'), { json: true }) ?? {};
    if (!isJsonObject(document)) throw new Error('it is not a YAML mapping');
    const folder = resolve(dirname(path));
    for (const entry of listed(document.users)) {
      const user = valueAt(entry, 'user');
      if (isJsonObject(user)) adapt(user, folder);
    }
    const config = new KubeConfig();
    config.loadFromString(JSON.stringify(document), { onInvalidEntry: 'filter' });
    config.makePathsAbsolute(folder);
    return config;
  } catch (error) {
    // The parser's own message quotes the lines around the fault, which may hold a token.
    const cause = error instanceof YAMLException ? `line ${lineOf(error)}: ${error.reason}` : causeOf(error);
    throw new InputError(`cannot read the kubeconfig ${path}: ${cause}`);
  }
}

const listed = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);

// A fault of the whole file, such as a second document, has no mark.
const lineOf = ({ mark }: Partial<YAMLException>): number => (mark?.line ?? 0) + 1;

/** Restates what kubectl reads and client-node does not. */
function adapt(user: JsonObject, folder: string): void {
  const { tokenFile, exec } = user;
  if (typeof tokenFile === 'string' && tokenFile !== '') {
    // This provider reads the file again as the token rotates.
    user['auth-provider'] = { name: 'tokenFile', config: { tokenFile: resolve(folder, tokenFile) } };
    delete user.token;
  }
  if (isJsonObject(exec) && typeof exec.command === 'string') {
    if (basename(exec.command) !== exec.command) exec.command = resolve(folder, exec.command);
    const request = { apiVersion: exec.apiVersion, kind: 'ExecCredential', spec: { interactive: false } };
    exec.env = [...listed(exec.env), { name: 'KUBERNETES_EXEC_INFO', value: JSON.stringify(request) }];
  }
}
