import { posix } from 'node:path';
import { InputError } from '../../index.js';
import type { GitSource } from '../spec.js';

export const GIT_PROTOCOLS = ['https', 'http', 'ssh', 'git'];

export interface GitAddress {
  url: string;
  protocol: string;
  ref: string;
  /** Relative to the root of the repository, and `.` for the root. */
  path: string;
}

const HOST = String.raw`(?:[a-z\d][-\w.]*|\[[\da-f:.]+\])`;
const USER = String.raw`(?:\w[-\w.]*@)`;
const PATH = String.raw`[-\w.~/%+@=,]`;
const FULL_URL = new RegExp(String.raw`^(https?|git|ssh)://(${USER})?${HOST}(?::\d{1,5})?/${PATH}*$`, 'i');
const SCP_URL = new RegExp(`^${USER}${HOST}:(?!-)${PATH}+$`, 'i');

/** Admits only what git cannot take for an option, a local path, a remote helper or a refspec. */
export function parseGitAddress({ url, ref, path }: GitSource): GitAddress {
  return { url, protocol: protocolOf(url), ref: checkedRef(ref || 'HEAD'), path: checkedPath(path || '.') };
}

/** The errors do not quote the URL, since it may hold a token. */
function protocolOf(url: string): string {
  if (SCP_URL.test(url)) return 'ssh';
  const [, protocol = '', user] = FULL_URL.exec(url) ?? [];
  if (protocol === 'ssh' || (GIT_PROTOCOLS.includes(protocol) && !user)) return protocol;
  throw new InputError(
    /^\w+:\/\/[^/]*@/.test(url)
      ? 'spec.source.git.url is refused: credentials belong in the Secret that secretName names'
      : 'spec.source.git.url is refused: it must be an https, http, ssh or git URL, such as https://host/repo.git',
  );
}

function checkedRef(ref: string): string {
  if (/^[\p{L}\p{N}_][-\p{L}\p{M}\p{N}_./+@#=,]*$/u.test(ref) && !ref.includes('..')) return ref;
  throw new InputError(`spec.source.git.ref ${JSON.stringify(ref)} is refused: not a branch, tag or commit`);
}

function checkedPath(path: string): string {
  const normal = posix.normalize(path);
  if (!/^(\/|\.\.(\/|$))|\0/.test(normal)) return normal.replace(/\/$/, '');
  throw new InputError(
    `spec.source.git.path ${JSON.stringify(path)} is refused: it must be relative and stay inside the checkout`,
  );
}
