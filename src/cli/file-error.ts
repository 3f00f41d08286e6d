export { causeOf } from '../messages/file-error.js';
