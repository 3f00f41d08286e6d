import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { reservePort } from '../../src/testing/ports.js';

// Of 500 ports picked at random, two are nearly always the same.
test('no port is given out twice, although nothing listens on it yet', async () => {
  const ports = new Set();
  for (let count = 0; count < 500; count++) {
    const abort = new AbortController();
    onTestFinished(() => abort.abort());
    ports.add(await reservePort(abort.signal));
  }
  expect(ports.size).toBe(500);
});

test('a server can listen on a reserved port, and the reservation ends with its signal', async () => {
  const abort = new AbortController();
  const port = await reservePort(abort.signal);
  const [server, rival] = [createServer(), createSocket('udp4')];
  onTestFinished(() => void (server.close(), rival.close()));
  await once(server.listen(port, '127.0.0.1'), 'listening');
  const claim = () => once(rival.bind(port, '127.0.0.1'), 'listening');
  await expect(claim()).rejects.toMatchObject({ code: 'EADDRINUSE' });
  abort.abort();
  await claim();
  expect(rival.address().port).toBe(port);
});
