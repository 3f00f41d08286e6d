export { prepareTools as setup } from './tools.js';
