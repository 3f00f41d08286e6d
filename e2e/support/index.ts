// What a test file imports. Scripts import the modules themselves, since this one needs a running vitest.
import { afterAll, inject, onTestFinished } from 'vitest';
import type { Access } from './access.js';
import { existingPlane, startControlPlane } from './control-plane.js';
import { startProxy } from './proxy.js';

export * from './access.js';
export * from './accounts.js';
export * from './admin.js';
export * from './control-plane.js';
export * from './eventually.js';
export type { Match, Rule, SeenRequest } from './faults.js';
export * from './objects.js';
export * from './process.js';
export * from './proxy.js';
export { helmProgram } from './tools.js';

/** The control plane that all test files share. */
export const plane = existingPlane(inject('kubeconfig'));
export const { admin, inventory, kubectl } = plane;

/** For a file that disturbs a whole cluster. Await it at the top of the file. */
export async function ownPlane() {
  const own = await startControlPlane();
  afterAll(() => own.stop());
  return own;
}

/** A proxy that closes when the running test ends. */
export async function testProxy(target: Access = plane) {
  const proxy = await startProxy(target);
  onTestFinished(proxy.close);
  return proxy;
}
