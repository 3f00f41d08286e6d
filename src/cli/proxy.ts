import { BlockList, isIP } from 'node:net';
import { getProxyForUrl } from 'proxy-from-env';

const LOOPBACK = ['localhost', '127.0.0.0/8', '::1/128'];

/** The proxy that HTTPS_PROXY and NO_PROXY give for a server. */
export function proxyFor(server: string): string | undefined {
  if (!URL.canParse(server)) return undefined;
  const host = new URL(server).hostname.replace(/^\[|\]$/g, '');
  const exempt = (process.env.no_proxy || process.env.NO_PROXY || '').toLowerCase().split(/[\s,]+/);
  if ([...LOOPBACK, ...exempt].some((rule) => covers(rule, host))) return undefined;
  return getProxyForUrl(server) || undefined;
}

/** kubectl also reads an address range, and takes a domain to include its subdomains. proxy-from-env does not. */
function covers(rule: string, host: string): boolean {
  const [, network = '', bits] = /^(.+)\/(\d+)$/.exec(rule) ?? [];
  const version = isIP(network);
  if (version === 0) return rule !== '' && `.${host}`.endsWith(`.${rule}`);
  if (Number(bits) > (version === 4 ? 32 : 128)) return false;
  const family = version === 4 ? 'ipv4' : 'ipv6';
  const range = new BlockList();
  range.addSubnet(network, Number(bits), family);
  return range.check(host, family);
}
