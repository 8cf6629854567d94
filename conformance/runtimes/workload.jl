# Takes the units of work to do. Each part is hot in its turn. Julia has one tier, and never frees code.

@noinline function looping(n)
    x = 1
    for i in 1:n
        x = x * x + i
    end
    x
end

small(x, i) = x * x + i

@noinline function inlining(n)
    x = 1
    for i in 1:n
        x = small(x, i)
    end
    x
end

@noinline recursing(depth, x) = depth == 0 ? x : xor(recursing(depth - 1, x + 1), x)

work = parse(Int, ARGS[1])
println(sum(i -> looping(100000 + i), 1:work * 400))
println(sum(i -> inlining(100000 + i), 1:work * 400))
println(sum(i -> recursing(200, i), 1:work * 40000))
