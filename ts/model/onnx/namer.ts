/** Returns a function that gives each name once, and a numbered one after that. */
export function namer(taken: Iterable<string> = []): (name: string) => string {
  const counts = new Map(Array.from(taken, (name) => [name, 1]));
  return (name) => {
    let [own, count] = [name, counts.get(name) ?? 1];
    while (counts.has(own)) own = `${name}_${++count}`;
    counts.set(own, 1).set(name, count);
    return own;
  };
}
