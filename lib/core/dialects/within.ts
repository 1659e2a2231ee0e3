/** `undefined` if `work` takes longer. */
export function within<T>(milliseconds: number, work: Promise<T>): Promise<T | undefined> {
  if (milliseconds === Infinity) return work;
  return new Promise((resolve, reject) => {
    const timer = setTimeout(resolve, milliseconds, undefined);
    void work.then(resolve, reject).then(() => clearTimeout(timer));
  });
}
