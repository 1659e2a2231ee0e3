/** Replaces properties of other packages' objects, until `restore`. */
export class Overrides {
  private readonly undo: (() => void)[] = [];

  set(target: object, property: PropertyKey, value: unknown): void {
    this.define(target, property, { value, writable: true });
  }

  define(target: object, property: PropertyKey, descriptor: PropertyDescriptor): void {
    const before = Object.getOwnPropertyDescriptor(target, property);
    Object.defineProperty(target, property, { ...descriptor, configurable: true });
    this.onRestore(() => {
      // Somebody has wrapped ours since, and would lose that wrapper.
      if (Object.getOwnPropertyDescriptor(target, property)?.value !== descriptor.value) return;
      if (before) Object.defineProperty(target, property, before);
      else Reflect.deleteProperty(target, property);
    });
  }

  onRestore(undo: () => void): void {
    this.undo.push(undo);
  }

  restore(): void {
    for (const undo of this.undo.splice(0).reverse()) undo();
  }
}
