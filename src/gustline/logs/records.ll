; Steps from record to record, from the offset `place[0]` until `stop`, an unknown record, or `room`
; records. Eight bytes must be readable at every offset before `stop`.
;
; A record is of kind k if its first eight bytes, under `mask`, are `heads[k]`. It is then `sizes[k]`
; bytes long. Each one's offset and kind are written out, and their number is returned.

define i64 @step_over_records(ptr %data, ptr %place, i64 %stop, i64 %mask, ptr %heads, ptr %sizes,
                              i64 %known, ptr %offsets, ptr %kinds, i64 %room) {
entry:
  %start = load i64, ptr %place
  br label %record

record:
  %at = phi i64 [%start, %entry], [%next_at, %found]
  %count = phi i64 [0, %entry], [%next_count, %found]
  %is_before_stop = icmp ult i64 %at, %stop
  %has_room = icmp ult i64 %count, %room
  %goes_on = and i1 %is_before_stop, %has_room
  br i1 %goes_on, label %read, label %done

read:
  %bytes_at = getelementptr i8, ptr %data, i64 %at
  %bytes = load i64, ptr %bytes_at, align 1
  %head = and i64 %bytes, %mask
  br label %search

search:
  %kind = phi i64 [0, %read], [%next_kind, %compare]
  %is_left = icmp ult i64 %kind, %known
  br i1 %is_left, label %compare, label %done

compare:
  %candidate_at = getelementptr i64, ptr %heads, i64 %kind
  %candidate = load i64, ptr %candidate_at
  %next_kind = add i64 %kind, 1
  %is_it = icmp eq i64 %candidate, %head
  br i1 %is_it, label %found, label %search

found:
  %offset_at = getelementptr i32, ptr %offsets, i64 %count
  %offset = trunc i64 %at to i32
  store i32 %offset, ptr %offset_at
  %kind_at = getelementptr i32, ptr %kinds, i64 %count
  %short_kind = trunc i64 %kind to i32
  store i32 %short_kind, ptr %kind_at
  %size_at = getelementptr i64, ptr %sizes, i64 %kind
  %size = load i64, ptr %size_at
  %next_at = add i64 %at, %size
  %next_count = add i64 %count, 1
  br label %record

done:
  store i64 %at, ptr %place
  ret i64 %count
}
