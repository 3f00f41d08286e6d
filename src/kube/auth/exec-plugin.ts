import { readFileSync } from 'node:fs';
import { text } from 'node:stream/consumers';
import { isatty } from 'node:tty';
import spawn from 'cross-spawn';
import { textAt, valueAt } from '../../manifest/object.js';
import type { ClusterEntry, Credential, ExecEntry } from './entries.js';
import { allowedProgram } from './plugin-policy.js';

const KEPT_STDERR = 1000;
let running = 0;

/** A plugin may be prompting on the terminal, so nothing else should draw there meanwhile. */
export const isPluginRunning = (): boolean => running > 0;

/** Runs a credential plugin by the protocol of client.authentication.k8s.io. */
export async function runExecPlugin(exec: ExecEntry, cluster: ClusterEntry): Promise<Credential> {
  const { command, apiVersion, interactiveMode } = exec;
  if (!command) throw new Error('its exec plugin names no command');
  const interactive = interactiveMode !== 'Never' && isatty(0);
  if (interactiveMode === 'Always' && !interactive) {
    throw new Error(`the plugin ${command} has interactiveMode: Always, and stdin is not a terminal`);
  }
  const spec = { interactive, cluster: exec.provideClusterInfo ? clusterInfo(cluster) : undefined };
  const env = {
    ...process.env,
    ...Object.fromEntries((exec.env ?? []).map(({ name, value }) => [name, value])),
    KUBERNETES_EXEC_INFO: JSON.stringify({ kind: 'ExecCredential', apiVersion, spec }),
  };
  return credentialIn(
    await stdoutOf({ ...exec, command: allowedProgram(command) }, env, interactive),
    command,
  );
}

function clusterInfo({ caFile, caData, ...cluster }: ClusterEntry): object {
  return {
    server: cluster.server,
    'tls-server-name': cluster.tlsServerName,
    'insecure-skip-tls-verify': cluster.skipTLSVerify || undefined,
    'certificate-authority-data': caFile ? readFileSync(caFile, 'base64') : caData,
    'proxy-url': cluster.proxyUrl,
    config: cluster.pluginConfig ?? null,
  };
}

async function stdoutOf(
  { command, args, installHint }: ExecEntry & { command: string },
  env: NodeJS.ProcessEnv,
  interactive: boolean,
): Promise<string> {
  // Node's own spawn cannot start a .cmd on Windows.
  // Plugins ask for a code or show a login link on stderr, and some only if it is a terminal.
  const child = spawn(command, args ?? [], {
    env,
    stdio: [interactive ? 'inherit' : 'ignore', 'pipe', isatty(2) ? 'inherit' : 'pipe'],
  });
  let said = '';
  child.stderr?.setEncoding('utf8').on('data', (chunk: string) => {
    process.stderr.write(chunk);
    said = (said + chunk).slice(-KEPT_STDERR);
  });
  const kill = (): void => void child.kill();
  process.once('exit', kill);
  running++;
  try {
    const [stdout, ending] = await Promise.all([
      text(child.stdout as NodeJS.ReadableStream),
      // Not 'close': a browser that the plugin has opened keeps its stderr for as long as it runs.
      new Promise<number | string | null>((resolve, reject) =>
        child.on('error', reject).on('exit', (code, signal) => setImmediate(resolve, code ?? signal)),
      ),
    ]);
    if (ending === 0) return stdout;
    throw new Error(`the plugin ${command} failed (${String(ending)})${said.trim() && `: ${said.trim()}`}`);
  } catch (error) {
    if (valueAt(error, 'code') !== 'ENOENT') throw error;
    throw new Error(`the plugin ${command} is not installed${installHint ? `\n${installHint}` : ''}`);
  } finally {
    running--;
    process.off('exit', kill);
    child.stderr?.destroy();
  }
}

function credentialIn(stdout: string, command: string): Credential {
  let answer: unknown;
  try {
    answer = JSON.parse(stdout);
  } catch {
    // The parser's own message quotes the text, which may hold a token.
    throw new Error(`the plugin ${command} did not print an ExecCredential as JSON`);
  }
  const [token, cert, key, expiry] = [
    'token',
    'clientCertificateData',
    'clientKeyData',
    'expirationTimestamp',
  ].map((field) => textAt(answer, 'status', field));
  if (!token && !(cert && key)) {
    throw new Error(`the plugin ${command} gave neither a token nor a certificate with its key`);
  }
  return { token, cert, key, expiresAt: Date.parse(expiry ?? '') || Infinity };
}
