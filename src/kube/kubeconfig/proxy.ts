import { BlockList, isIP } from 'node:net';

const LOOPBACK = ['127.0.0.0/8', '::1'];

/** The proxy that kubectl would use: the kubeconfig's own, or else the one that Go finds in the environment. */
export function proxyFor(
  server: string,
  configured: string | undefined,
  env: NodeJS.ProcessEnv,
): string | undefined {
  const inherited = env.HTTPS_PROXY || env.https_proxy;
  const proxy = configured || (inherited && !isExempt(server, env) ? inherited : undefined);
  if (!proxy) return undefined;
  // Go leaves the look-up of the name to a SOCKS proxy, which our library calls socks5h.
  const url = proxy.includes('://') ? proxy.replace(/^socks5:/, 'socks5h:') : `http://${proxy}`;
  // The value may hold a password, so it is not quoted.
  if (!URL.canParse(url) || !/^(https?|socks\w*):$/.test(new URL(url).protocol))
    throw new Error(`${configured ? 'proxy-url' : 'HTTPS_PROXY'} must be an http, https or socks5 URL`);
  return url;
}

function isExempt(server: string, env: NodeJS.ProcessEnv): boolean {
  const { hostname, port } = new URL(server);
  const host = hostname.replace(/^\[|\]$/g, '');
  const entries = (env.NO_PROXY || env.no_proxy || '').toLowerCase().split(',');
  return (
    host === 'localhost' ||
    [...LOOPBACK, ...entries].some((entry) => matches(entry.trim(), host, port || '443'))
  );
}

/** An entry is `*`, a CIDR, or an address or domain with an optional port. */
function matches(entry: string, host: string, port: string): boolean {
  if (entry === '*') return true;
  const [, name = entry, onlyPort = port] =
    /^\[(.+)\]:(\d+)$/.exec(entry) ?? /^([^:]+):(\d+)$/.exec(entry) ?? [];
  if (!name || onlyPort !== port) return false;
  if (isIP(host)) return inRange(name, host);
  // With a leading dot, a domain stands for its subdomains only.
  const domain = name.replace(/^\*\./, '.');
  return domain.startsWith('.') ? host.endsWith(domain) : host === domain || host.endsWith(`.${domain}`);
}

function inRange(range: string, address: string): boolean {
  const [family, width] = isIP(address) === 4 ? (['ipv4', 32] as const) : (['ipv6', 128] as const);
  const [, network = range, bits = width] = /^(.+)\/(\d+)$/.exec(range) ?? [];
  if (isIP(network) !== isIP(address) || Number(bits) > width) return false;
  const list = new BlockList();
  list.addSubnet(network, Number(bits), family);
  return list.check(address, family);
}
