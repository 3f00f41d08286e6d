import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { CORE_SCHEMA, dump, load } from 'js-yaml';
import type { ProviderConfig } from '../kube/auth/entries.js';
import { decodeText } from '../manifest/encoding.js';
import { isJsonObject, valueAt } from '../manifest/object.js';
import { causeOf } from '../messages/file-error.js';

/** Writes a user's refreshed tokens into a kubeconfig as kubectl does: in place, and under its lock file. */
export function saveProviderConfig(file: string, userName: unknown, changed: ProviderConfig): void {
  const lock = `${file}.lock`;
  try {
    writeFileSync(lock, '', { flag: 'wx' });
    try {
      const document = load(decodeText(readFileSync(file), { fatal: false }), {
        json: true,
        schema: CORE_SCHEMA,
      });
      const user = [valueAt(document, 'users')].flat().find((entry) => valueAt(entry, 'name') === userName);
      const config = valueAt(user, 'user', 'auth-provider', 'config');
      if (!isJsonObject(config)) return;
      Object.assign(config, changed);
      writeFileSync(file, dump(document, { lineWidth: -1 }));
    } finally {
      rmSync(lock);
    }
  } catch (error) {
    // The new token works all the same, and a kubeconfig is often mounted read-only.
    const cause = causeOf(error).split('\n')[0] ?? '';
    process.emitWarning(`the refreshed OIDC token was not saved in ${file}: ${cause}`);
  }
}
