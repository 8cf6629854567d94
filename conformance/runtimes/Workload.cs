// Takes the units of work to do. Each part is hot in its turn, and goes up the tiers as it runs.

using System.Reflection.Emit;
using System.Runtime.CompilerServices;

static class Workload
{

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Looping(int n)
    {
        int x = 1;
        for (int i = 0; i < n; i++) x = x * x + i;
        return x;
    }

    static int Small(int x, int i) => x * x + i;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Inlining(int n)
    {
        int x = 1;
        for (int i = 0; i < n; i++) x = Small(x, i);
        return x;
    }

    static int Recursing(int depth, int x) => depth == 0 ? x : Recursing(depth - 1, x + 1) ^ x;

    // Code that becomes garbage, and whose addresses are used again.
    static int Collect(int round)
    {
        var method = new DynamicMethod("Fleeting", typeof(int), [typeof(int)]);
        ILGenerator code = method.GetILGenerator();
        code.Emit(OpCodes.Ldarg_0);
        for (int i = 0; i < 20 + round % 20; i++)
        {
            code.Emit(OpCodes.Ldarg_0);
            code.Emit(OpCodes.Mul);
            code.Emit(OpCodes.Ldc_I4, round + i);
            code.Emit(OpCodes.Xor);
        }
        code.Emit(OpCodes.Ret);
        var own = method.CreateDelegate<Func<int, int>>();
        int x = 0;
        for (int i = 0; i < 300000; i++) x = own(x + i);
        GC.Collect();
        GC.WaitForPendingFinalizers();
        return x;
    }

    static void Main(string[] arguments)
    {
        int work = int.Parse(arguments[0]), result = 0;
        for (int i = 0; i < work * 400; i++) result ^= Looping(100000);
        for (int i = 0; i < work * 400; i++) result ^= Inlining(100000);
        for (int i = 0; i < work * 40000; i++) result ^= Recursing(200, i);
        for (int i = 0; i < work * 4; i++) result ^= Collect(i);
        Console.WriteLine(result);
    }
}
