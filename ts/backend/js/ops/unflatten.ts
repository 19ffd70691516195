// A row already lies channels first here, so giving it a shape only copies it.
export { add as unflatten } from './add.js';
