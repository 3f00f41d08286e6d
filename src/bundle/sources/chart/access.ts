import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { withoutSlash } from '../../../helm/pull.js';
import { InputError } from '../../../index.js';
import type { Invocation } from '../../../sandbox/program.js';
import { hideValues } from '../../../sandbox/redact.js';
import type { Workspace } from '../../../sandbox/workspace.js';
import type { SourceSecret } from '../source.js';

const REPOSITORY =
  /^(https?|oci):\/\/([a-z\d][-\w.]*|\[[\da-f:.]+\])(:\d{1,5})?(\/(?!\.\.?(\/|$))[-\w.~%+@=,]*)*$/i;

/** The name under which helm is told of the one repository that it may use. */
export const REPO_NAME = 'source';

/** A chart in a repository or a registry, and what opens that. */
export interface ChartAddress {
  repository: string;
  name: string;
  /** A version or a range. Empty for the latest. */
  version: string;
  login?: { username: string; password: string };
  ca?: string;
}

export const isRegistry = ({ repository }: ChartAddress): boolean => repository.startsWith('oci://');

/** Admits only what helm cannot take for an option or a local path. The errors quote no URL, which may hold a token. */
export function checkedAddress(address: ChartAddress): ChartAddress {
  const { repository, name } = address;
  if (!REPOSITORY.test(repository) || !URL.canParse(repository)) {
    throw new InputError(
      /^\w+:\/\/[^/]*@/.test(repository)
        ? "the chart's repository is refused: credentials belong in the Secret that secretName names"
        : "the chart's repository is refused: it must be an https, http or oci URL, such as oci://host/charts",
    );
  }
  if (!/^\w[-\w.]*(\/\w[-\w.]*)*$/.test(name))
    throw new InputError(`${JSON.stringify(name)} is not the name of a chart`);
  if (/\p{Cc}/u.test(address.version)) throw new InputError("the chart's version holds a control character");
  return {
    ...address,
    repository: withoutSlash(repository).replace(/^\w+/, (scheme) => scheme.toLowerCase()),
  };
}

/** What a source's Secret holds for HTTPS. The login is for `loginHost` alone. */
export function credentialsFor(
  repository: string,
  secret: SourceSecret | undefined,
  loginHost: string | undefined,
): Pick<ChartAddress, 'login' | 'ca'> {
  if (!secret) return {};
  const [username, password, ca] = ['username', 'password', 'ca.crt'].map((key) =>
    secret.data[key]?.toString().trim(),
  );
  const isTheirs = loginHost !== undefined && hostOf(repository) === loginHost;
  return { ca, login: isTheirs && password ? { username: username || 'git', password } : undefined };
}

/** With its port, and whether it is reached through TLS. */
export function hostOf(url: string): string | undefined {
  const asHttp = url.replace(/^oci:/i, 'https:');
  return /^https?:/i.test(asHttp) && URL.canParse(asHttp) ? new URL(asHttp).origin : undefined;
}

/** Settings in which helm has these credentials and no others. They are in files, since any process can read a command line. */
export async function helmAccess(
  { repository, login, ca }: ChartAddress,
  { home, limits }: Workspace,
  registryHost = new URL(repository).host,
): Promise<Required<Pick<Invocation, 'env' | 'redact'>>> {
  const save = async (name: string, content: string): Promise<string> => {
    await writeFile(join(home, name), content, { mode: 0o600 });
    return join(home, name);
  };
  const caFile = ca ? await save('ca.crt', ca) : undefined;
  const auth = login && Buffer.from(`${login.username}:${login.password}`).toString('base64');
  // helm looks for Docker Hub's login under its old address.
  const key = /^(registry-1\.)?docker\.io$/.test(registryHost) ? 'https://index.docker.io/v1/' : registryHost;
  const repositories = [{ name: REPO_NAME, url: repository, ...login }];
  const isOci = repository.startsWith('oci://');
  return {
    env: {
      HELM_REGISTRY_CONFIG: await save(
        'registry.json',
        JSON.stringify({ auths: auth && isOci ? { [key]: { auth } } : {} }),
      ),
      HELM_REPOSITORY_CONFIG: await save(
        'repositories.yaml',
        JSON.stringify({ repositories: isOci ? [] : repositories }),
      ),
      HELM_REPOSITORY_CACHE: join(home, 'indexes'),
      // Unlike --ca-file, this adds to the system's authorities, which a download from another host may need.
      SSL_CERT_FILE: caFile,
      // Otherwise Go lets the garbage from parsing a large index grow past the limit.
      GOMEMLIMIT: String(Math.floor(limits.memoryBytes * 0.75)),
    },
    // A client's port differs each time, which would cost a status write on every retry.
    redact: (stderr) =>
      hideValues(stderr, login && auth ? [auth, login.password] : []).replace(/^Error: |\S+:\d+->/gm, ''),
  };
}
