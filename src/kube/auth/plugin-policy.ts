import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { loadAll, YAMLException } from 'js-yaml';
import which from 'which';
import { decodeText } from '../../manifest/encoding.js';
import { itemsAt, textAt, valueAt } from '../../manifest/object.js';
import { causeOf } from '../../messages/file-error.js';

/**
 * The program to run for a credential plugin, if kubectl's preferences allow it. A file that cannot be understood
 * allows none, since it may have been meant to forbid this one.
 */
export function allowedProgram(command: string): string {
  const { KUBERC, KUBECTL_KUBERC } = process.env;
  const file = KUBERC || join(homedir(), '.kube', 'kuberc');
  if (KUBERC === 'off' || KUBECTL_KUBERC === 'false' || (!KUBERC && !existsSync(file))) return command;
  const refusal = (why: string): Error =>
    new Error(`the plugin ${command} is not allowed by ${file}: ${why}`);

  let preference: unknown;
  try {
    preference = loadAll(decodeText(readFileSync(file))).find((one) => valueAt(one, 'kind') === 'Preference');
  } catch (error) {
    throw refusal(
      `that file cannot be read (${error instanceof YAMLException ? error.reason : causeOf(error)})`,
    );
  }
  const policy = valueAt(preference, 'credentialPluginPolicy') || 'AllowAll';
  // kubectl 1.35 says `name`, and later ones `command`.
  const allowlist = itemsAt(preference, 'credentialPluginAllowlist').flatMap(
    (entry) => textAt(entry, 'command') ?? textAt(entry, 'name') ?? [],
  );
  if (policy === 'AllowAll' && allowlist.length === 0) return command;
  if (policy === 'DenyAll') throw refusal('its credentialPluginPolicy is DenyAll');
  if (policy !== 'Allowlist')
    throw refusal('its credentialPluginPolicy must be AllowAll, DenyAll or, with an allowlist, Allowlist');

  // The path is run and not the name, which the plugin's own `env` could point at another program.
  const program = pathOf(command);
  if (allowlist.some((entry) => pathOf(entry) === program)) return program;
  throw refusal('it is not in the credentialPluginAllowlist. If you trust it, add it there');
}

function pathOf(command: string): string {
  const found = which.sync(command, { nothrow: true });
  return found ? resolve(found) : command;
}
