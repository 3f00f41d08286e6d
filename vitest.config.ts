import { defineConfig } from 'vitest/config';

const tools = 'e2e/support/setup-tools.ts';

// The servers and tools are Go programs. Collecting their garbage less often saves a tenth of the suite's CPU time.
process.env.GOGC ??= '400';

export default defineConfig({
  test: {
    // A given cluster also stands in for the control planes that some files start for themselves.
    maxWorkers: process.env.E2E_KUBECONFIG ? 1 : 3,
    projects: [
      { test: { name: 'unit', include: ['test/**/*.test.ts'], globalSetup: tools, testTimeout: 60_000 } },
      {
        test: {
          name: 'e2e',
          include: ['e2e/**/*.test.ts'],
          globalSetup: [tools, 'e2e/support/setup-plane.ts'],
          testTimeout: 180_000,
          hookTimeout: 240_000,
        },
      },
    ],
  },
});
