/** Replaces properties of TypeORM's objects, on the instance and never the prototype, until `restore`. */
export class Overrides {
  private readonly undo: (() => void)[] = [];

  set(target: object, property: PropertyKey, value: unknown): void {
    this.define(target, property, { value, writable: true });
  }

  define(target: object, property: PropertyKey, descriptor: PropertyDescriptor): void {
    const before = Object.getOwnPropertyDescriptor(target, property);
    Object.defineProperty(target, property, { ...descriptor, configurable: true });
    this.undo.push(() => {
      if (before) Object.defineProperty(target, property, before);
      else Reflect.deleteProperty(target, property);
    });
  }

  restore(): void {
    for (const undo of this.undo.splice(0).reverse()) undo();
  }
}
