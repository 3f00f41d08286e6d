import { script, withControlPlane } from '../support/script.js';
import { commandScene } from './command.js';
import { operatorScene } from './operator.js';
import { rolloutScene } from './rollout.js';
import { stageOn } from './stage.js';

const scenes = [commandScene, rolloutScene, operatorScene];

await script(async () => {
  console.log(process.env.E2E_KUBECONFIG ? 'Using E2E_KUBECONFIG.' : 'Starting a throwaway control plane.');
  await withControlPlane(async (plane) => {
    for (const scene of scenes) await scene(stageOn(plane));
  });
});
