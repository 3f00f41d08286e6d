import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { InputError } from '../../index.js';
import { hideValues } from '../../sandbox/redact.js';
import { GIT_PROTOCOLS, type GitAddress } from './git-address.js';
import type { Invocation } from '../../sandbox/program.js';
import type { Workspace } from '../../sandbox/workspace.js';
import type { SourceSecret } from './source.js';

// ssh finds ~/.ssh from the user database, not from HOME, so each of its defaults is turned off by name.
// git runs this constant in a shell. No part of it comes from a Bundle.
const SSH_COMMAND = [
  'ssh -F /dev/null -o BatchMode=yes -o IdentityAgent=none -o IdentitiesOnly=yes -i "$HOME/ssh-privatekey"',
  '-o PreferredAuthentications=publickey -o StrictHostKeyChecking=yes',
  '-o GlobalKnownHostsFile=/dev/null -o UserKnownHostsFile="$HOME/known_hosts"',
].join(' ');

/** The environment in which git has the Secret's credentials and none of the operator's. */
export async function gitAccess(
  { protocol }: GitAddress,
  secret: SourceSecret | undefined,
  { home, limits }: Workspace,
): Promise<Pick<Invocation, 'env' | 'redact'>> {
  const data = secret?.data ?? {};
  const config: Record<string, string> = {
    // Keep the download as one pack file, which is cheap to measure and to cache.
    'fetch.unpackLimit': '1',
    'fetch.fsckObjects': 'true',
    'gc.auto': '0',
    'maintenance.auto': 'false',
    // Ends a download that outlives a killed operator.
    'http.lowSpeedLimit': '1',
    'http.lowSpeedTime': String(Math.ceil(limits.seconds) * 2),
  };
  const save = async (key: string): Promise<string> => {
    const content = data[key];
    if (!content) {
      throw new InputError(
        secret
          ? `Secret ${secret.name} has no key ${key}`
          : 'an ssh URL needs secretName: a Secret with ssh-privatekey and known_hosts',
      );
    }
    // ssh refuses a key with CRLF or with no final newline.
    await writeFile(join(home, key), `${content.toString().replaceAll('\r', '')}\n`, { mode: 0o600 });
    return join(home, key);
  };

  const hidden: string[] = [];
  if (protocol === 'ssh') {
    await save('ssh-privatekey');
    await save('known_hosts');
  } else if (secret) {
    if (data['ca.crt']) config['http.sslCAInfo'] = await save('ca.crt');
    const [username, password] = [data.username, data.password].map((value) => value?.toString().trim());
    if (password) {
      const basic = Buffer.from(`${username || 'git'}:${password}`).toString('base64');
      config['http.extraHeader'] = `Authorization: Basic ${basic}`;
      // git would send the header on to whichever host a redirect names.
      config['http.followRedirects'] = 'false';
      hidden.push(basic, password, ...(username ? [username] : []));
    } else if (!data['ca.crt']) {
      throw new InputError(`Secret ${secret.name} has no key password`);
    }
  }

  const settings = Object.entries(config).flatMap(([key, value], index): [string, string][] => [
    [`GIT_CONFIG_KEY_${index}`, key],
    [`GIT_CONFIG_VALUE_${index}`, value],
  ]);
  return {
    env: {
      PATH: process.env.PATH,
      GIT_CONFIG_NOSYSTEM: '1',
      GIT_ATTR_NOSYSTEM: '1',
      GIT_TERMINAL_PROMPT: '0',
      GIT_ALLOW_PROTOCOL: GIT_PROTOCOLS.join(':'),
      GIT_SSH_COMMAND: SSH_COMMAND,
      // A small pack can unpack to an object of any size.
      GIT_ALLOC_LIMIT: String(limits.memoryBytes / 4),
      GIT_CONFIG_COUNT: String(Object.keys(config).length),
      ...Object.fromEntries(settings),
    },
    redact: (stderr) => reword(hideValues(stderr, hidden)),
  };
}

function reword(stderr: string): string {
  if (stderr.includes('Host key verification failed'))
    return "the host's key is not in the Secret's known_hosts";
  if (stderr.includes('could not read Username'))
    return 'authentication failed: check the Secret that secretName names';
  // The duration differs each time, which would cost a status write on every retry.
  return stderr.replace(/ after \d+ ms/, '');
}
