import { buildCommand } from './build.js';
import { startControlPlane, type Plane } from './control-plane.js';
import { prepareTools } from './tools.js';

/** The frame of a make target: tools and a fresh build first, and a failure as a message and exit code 1. */
export async function script(main: () => Promise<void>) {
  try {
    prepareTools();
    await buildCommand();
    await main();
  } catch (error) {
    console.error(error.message);
    process.exit(1);
  }
}

export async function withControlPlane<T>(use: (plane: Plane) => Promise<T>): Promise<T> {
  const plane = await startControlPlane();
  try {
    return await use(plane);
  } finally {
    await plane.stop();
  }
}
