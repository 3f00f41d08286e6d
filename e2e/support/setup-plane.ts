import type { TestProject } from 'vitest/node';
import { buildCommand } from './build.js';
import { startControlPlane } from './control-plane.js';

declare module 'vitest' {
  interface ProvidedContext {
    kubeconfig: string;
  }
}

export async function setup(project: TestProject) {
  await buildCommand();
  const plane = await startControlPlane();
  project.provide('kubeconfig', plane.kubeconfig);
  return plane.stop;
}
