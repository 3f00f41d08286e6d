import { readFileSync } from 'node:fs';
import { basename, dirname, resolve } from 'node:path';
import { load, YAMLException } from 'js-yaml';
import type { ClusterEntry, ExecEntry, UserEntry } from '../kube/auth/entries.js';
import { decodeText } from '../manifest/encoding.js';
import { InputError } from '../manifest/errors.js';
import { isJsonObject, itemsAt, valueAt, type JsonObject } from '../manifest/object.js';
import { causeOf } from '../messages/file-error.js';
import { saveProviderConfig } from './save.js';

/** What kubectl can impersonate beside a user's name. client-node reads none of it. */
export interface ImpersonatingUser extends UserEntry {
  impersonateGroups?: string[];
  impersonateUid?: string;
  impersonateExtra?: Record<string, string[]>;
}

export interface ContextEntry {
  cluster?: string;
  user?: string;
  namespace?: string;
}

type Named<T> = (T & { name?: string })[];

export interface KubeconfigFile {
  currentContext?: string;
  contexts: Named<ContextEntry>;
  clusters: Named<ClusterEntry>;
  users: Named<ImpersonatingUser>;
}

/** One kubeconfig, with its paths made absolute. An entry that is incomplete matters only once it is used. */
export function readKubeconfig(path: string): KubeconfigFile {
  const document = parse(path);
  const entries = <T>(kind: string, read: (fields: JsonObject, name: unknown) => T): Named<T> =>
    itemsAt(document, `${kind}s`).map((entry) => {
      const [name, fields] = [text(valueAt(entry, 'name')), valueAt(entry, kind)];
      return { ...read(isJsonObject(fields) ? fields : {}, name), name };
    });
  const file = resolve(path);
  return {
    currentContext: text(document['current-context']),
    contexts: entries('context', ({ cluster, user, namespace }) => ({
      cluster: text(cluster),
      user: text(user),
      namespace: text(namespace),
    })),
    clusters: entries('cluster', (fields) => clusterEntry(fields, file)),
    users: entries('user', (fields, name) => userEntry(fields, name, file)),
  };
}

function parse(path: string): JsonObject {
  try {
    const document = load(decodeText(readFileSync(path), { fatal: false }), { json: true }) ?? {};
    if (!isJsonObject(document)) throw new Error('it is not a YAML mapping');
    return document;
  } catch (error) {
    // The parser's own message quotes the lines around the fault, which may hold a token.
    const cause = error instanceof YAMLException ? `line ${lineOf(error)}: ${error.reason}` : causeOf(error);
    throw new InputError(`cannot read the kubeconfig ${path}: ${cause}`);
  }
}

// A fault of the whole file, such as a second document, has no mark.
const lineOf = ({ mark }: Partial<YAMLException>): number => (mark?.line ?? 0) + 1;
const text = (value: unknown): string | undefined =>
  typeof value === 'number' ? String(value) : typeof value === 'string' && value ? value : undefined;
const beside = (file: string, value: unknown): string | undefined =>
  text(value) && resolve(dirname(file), String(value));

function clusterEntry(fields: JsonObject, file: string): ClusterEntry {
  const forPlugin = itemsAt(fields, 'extensions').find(
    (extension) => valueAt(extension, 'name') === 'client.authentication.k8s.io/exec',
  );
  return {
    server: text(fields.server) ?? '',
    caFile: beside(file, fields['certificate-authority']),
    caData: text(fields['certificate-authority-data']),
    skipTLSVerify: fields['insecure-skip-tls-verify'] === true,
    tlsServerName: text(fields['tls-server-name']),
    proxyUrl: text(fields['proxy-url']),
    pluginConfig: valueAt(forPlugin, 'extension'),
  };
}

function userEntry(fields: JsonObject, name: unknown, file: string): ImpersonatingUser {
  const tokenFile = beside(file, fields.tokenFile ?? fields['token-file']);
  const exec = isJsonObject(fields.exec) ? (fields.exec as ExecEntry) : undefined;
  const command = text(exec?.command);
  return {
    // The file wins, since it is the one that rotates.
    token: tokenFile ? undefined : text(fields.token),
    authProvider: tokenFile
      ? { name: 'tokenFile', config: { tokenFile } }
      : (fields['auth-provider'] as UserEntry['authProvider']),
    saveProviderConfig: (changed) => saveProviderConfig(file, name, changed),
    exec: exec && {
      ...exec,
      command: command && basename(command) !== command ? beside(file, command) : command,
    },
    username: text(fields.username),
    password: text(fields.password),
    certFile: beside(file, fields['client-certificate']),
    certData: text(fields['client-certificate-data']),
    keyFile: beside(file, fields['client-key']),
    keyData: text(fields['client-key-data']),
    impersonateUser: text(fields.as),
    impersonateGroups: itemsAt(fields, 'as-groups').map(String),
    impersonateUid: text(fields['as-uid']),
    impersonateExtra: fields['as-user-extra'] as ImpersonatingUser['impersonateExtra'],
  };
}
