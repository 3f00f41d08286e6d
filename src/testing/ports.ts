import { randomInt } from 'node:crypto';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { createServer } from 'node:net';

/**
 * A free TCP port on loopback, below the range that the kernel hands to outgoing connections. Until `signal`
 * aborts, the UDP port of that number is held, so that no other control plane picks it while its server is down.
 */
export async function reservePort(signal?: AbortSignal): Promise<number> {
  const address = { port: randomInt(10_000, 32_000), exclusive: true };
  const [lock, probe] = [createSocket({ type: 'udp4', signal }).unref(), createServer()];
  try {
    await once(lock.bind({ ...address, address: '127.0.0.1' }), 'listening');
    await once(probe.listen({ ...address, host: '127.0.0.1' }), 'listening');
  } catch (error) {
    lock.close();
    if ((error as NodeJS.ErrnoException).code !== 'EADDRINUSE') throw error;
    return reservePort(signal);
  }
  await once(probe.close(), 'close');
  return address.port;
}
