import { BlockList, isIP } from 'node:net';

const variable = (name: string): string => process.env[name] || process.env[name.toLowerCase()] || '';

/** An IPv6 address comes without its brackets. */
export const bareHost = ({ hostname }: URL): string => hostname.replace(/^\[|\]$/g, '');

/** The proxy that HTTPS_PROXY, HTTP_PROXY and NO_PROXY give for a URL, by the rules of Go's net/http. */
export function proxyFor(server: string): string | undefined {
  if (!URL.canParse(server)) return undefined;
  const url = new URL(server);
  const secure = url.protocol === 'https:';
  const proxy = variable(secure ? 'HTTPS_PROXY' : 'HTTP_PROXY');
  const [host, port] = [bareHost(url), url.port || (secure ? '443' : '80')];
  if (!proxy || host === 'localhost') return undefined;
  const rules = [
    '127.0.0.0/8',
    '::1',
    ...variable('NO_PROXY')
      .toLowerCase()
      .split(/[\s,]+/),
  ];
  if (rules.some((rule) => exempts(rule, host, port))) return undefined;
  return proxy.includes('://') ? proxy : `http://${proxy}`;
}

function exempts(rule: string, host: string, port: string): boolean {
  if (rule === '*') return true;
  const [, network, bits] = /^(.+)\/(\d+)$/.exec(rule) ?? [];
  if (network) return isInRange(host, network, Number(bits));
  const [, name = rule, rulePort = port] = (isIP(rule) ? null : /^\[?(.+?)\]?:(\d+)$/.exec(rule)) ?? [];
  if (name === '' || rulePort !== port) return false;
  if (isIP(name) || isIP(host)) return isInRange(host, name);
  // "example.com" covers itself and its subdomains. ".example.com" and "*.example.com" cover only the latter.
  const domain = name.replace(/^\*\./, '.');
  return domain.startsWith('.') ? host.endsWith(domain) : `.${host}`.endsWith(`.${domain}`);
}

function isInRange(host: string, network: string, bits?: number): boolean {
  const [family, size] = isIP(network) === 4 ? (['ipv4', 32] as const) : (['ipv6', 128] as const);
  if (!isIP(network) || (bits ?? size) > size) return false;
  const range = new BlockList();
  range.addSubnet(network, bits ?? size, family);
  return range.check(host, family);
}
