; For orc.cpp. `run` calls `spin`, whose loop is line 3 of count.toy, inlined at line 12 of main.toy.

@seen = global i64 0

define void @spin(i64 %rounds) noinline uwtable !dbg !10 {
entry:
  br label %again
again:
  %count = phi i64 [ %rounds, %entry ], [ %left, %again ]
  store volatile i64 %count, i64* @seen, !dbg !20
  %left = sub i64 %count, 1, !dbg !20
  %done = icmp eq i64 %left, 0, !dbg !20
  br i1 %done, label %exit, label %again, !dbg !20
exit:
  ret void, !dbg !21
}

define void @run(i64 %rounds) uwtable !dbg !11 {
  call void @spin(i64 %rounds), !dbg !22
  ret void, !dbg !22
}

!llvm.dbg.cu = !{!1}
!llvm.module.flags = !{!0}
!0 = !{i32 2, !"Debug Info Version", i32 3}
!1 = distinct !DICompileUnit(language: DW_LANG_C99, file: !2, emissionKind: FullDebug)
!2 = !DIFile(filename: "main.toy", directory: "/src")
!3 = !DIFile(filename: "count.toy", directory: "/src")
!4 = !DISubroutineType(types: !{})
!10 = distinct !DISubprogram(name: "spin", file: !2, line: 11, type: !4, unit: !1, spFlags: DISPFlagDefinition)
!11 = distinct !DISubprogram(name: "run", file: !2, line: 21, type: !4, unit: !1, spFlags: DISPFlagDefinition)
!12 = distinct !DISubprogram(name: "count_down", file: !3, line: 2, type: !4, unit: !1, spFlags: DISPFlagDefinition)
!20 = !DILocation(line: 3, scope: !12, inlinedAt: !DILocation(line: 12, scope: !10))
!21 = !DILocation(line: 13, scope: !10)
!22 = !DILocation(line: 22, scope: !11)
