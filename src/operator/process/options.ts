import { InputError } from '../../manifest/errors.js';
import { isDnsLabel, isDnsSubdomain } from '../../manifest/identity.js';
import type { ControllerOptions } from '../controller/options.js';

export interface ListenAddress {
  /** Absent for every interface. */
  host?: string;
  port: number;
}

/** A pino logger is one, and so is `console`. */
export type OperatorLogger = Record<
  'debug' | 'info' | 'warn' | 'error',
  (fields: object, message: string) => void
>;

/** A prom-client Registry is one. */
export interface MetricsRegistry {
  metrics: () => Promise<string>;
  getSingleMetric: (name: string) => unknown;
}

export interface OperatorOptions {
  /** Of the Lease. */
  name: string;
  /** The operator's own, which holds the Lease. */
  namespace: string;
  // eslint-disable-next-line @typescript-eslint/no-explicit-any -- each has its own type of owner
  controllers: readonly Omit<ControllerOptions<any>, 'signal' | 'lease'>[];
  /** Where to serve `/healthz`, `/readyz` and `/metrics`: `HOST:PORT`, or `:PORT` for every interface. */
  listen?: string | ListenAddress;
  /** Stops it, as SIGTERM and SIGINT do. */
  signal?: AbortSignal;
  /** How long a killed leader holds up the next one. 15 seconds by default. */
  leaseDurationMs?: number;
  /** By default, JSON lines on stderr. */
  logger?: OperatorLogger;
  /** Of the default logger. `info` by default. */
  logLevel?: keyof OperatorLogger;
  /** Your own metrics, served after the library's. By default, prom-client's global registry. */
  registry?: MetricsRegistry;
}

export function checkOperatorOptions({ name, namespace, controllers }: Partial<OperatorOptions>): void {
  checkOperatorName(name, namespace);
  if (!controllers?.length) throw new InputError('controllers must list at least one controller');
}

export function checkOperatorName(name: unknown, namespace: unknown): void {
  if (typeof name !== 'string' || !isDnsSubdomain(name))
    throw new InputError(
      `name must be lower-case letters, digits, "-" and ".", and is ${JSON.stringify(name)}`,
    );
  if (typeof namespace !== 'string' || !isDnsLabel(namespace))
    throw new InputError(`namespace must be a namespace's name, and is ${JSON.stringify(namespace)}`);
}

export function listenAddressOf(listen: string | ListenAddress): ListenAddress {
  if (typeof listen === 'object') return listen;
  const [, bracketed, plain, port] = /^(?:\[(.+)\]|([^:]*)):(\d{1,5})$/.exec(listen) ?? [];
  if (Number(port) <= 65535) return { host: bracketed ?? (plain || undefined), port: Number(port) };
  throw new InputError(
    `listen must be HOST:PORT, or :PORT for every interface, and is ${JSON.stringify(listen)}`,
  );
}
