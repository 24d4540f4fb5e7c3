; Reads lines of `width` decimal numbers from text that ends in a zero byte, up to the first line
; that is anything else. A number is: spaces, a minus, digits around a decimal mark, an exponent.
;
; It writes column c of row r to out[c * room + r], and returns the number of rows, at most `room`.
; `tens` holds 10^0 to 10^15. `used` is set to the bytes that those rows take.

declare double @strtod(ptr, ptr)

define i64 @read_plain_rows(ptr %text, i64 %width, i8 %delimiter, i8 %mark, ptr %tens,
                            ptr %out, i64 %room, ptr %used) {
entry:
  %library_end = alloca ptr
  br label %line

line:
  %row = phi i64 [0, %entry], [%next_row, %line_done]
  %line_start = phi i64 [0, %entry], [%after_line, %line_done]
  %has_room = icmp ult i64 %row, %room
  br i1 %has_room, label %cell, label %stop

; Past any spaces.
cell:
  %column = phi i64 [0, %line], [%column, %space], [%next_column, %cell_done]
  %start = phi i64 [%line_start, %line], [%second, %space], [%after_cell, %cell_done]
  %start_at = getelementptr i8, ptr %text, i64 %start
  %first = load i8, ptr %start_at
  %second = add i64 %start, 1
  %is_space = icmp eq i8 %first, 32
  br i1 %is_space, label %space, label %sign
space:
  br label %cell

sign:
  %is_minus = icmp eq i8 %first, 45
  %minus = zext i1 %is_minus to i64
  %digits_start = add i64 %start, %minus
  br label %whole

; The digits before the mark and after it make one integer.
whole:
  %w = phi i64 [%digits_start, %sign], [%w_next, %whole]
  %w_integer = phi i64 [0, %sign], [%w_grown, %whole]
  %w_at = getelementptr i8, ptr %text, i64 %w
  %w_byte = load i8, ptr %w_at
  %w_digit = sub i8 %w_byte, 48
  %w_wide = zext i8 %w_digit to i64
  %w_tenfold = mul i64 %w_integer, 10
  %w_grown = add i64 %w_tenfold, %w_wide
  %w_next = add i64 %w, 1
  %w_is_digit = icmp ult i8 %w_digit, 10
  br i1 %w_is_digit, label %whole, label %point

point:
  %is_mark = icmp eq i8 %w_byte, %mark
  br i1 %is_mark, label %past_mark, label %fraction
past_mark:
  br label %fraction

fraction:
  %fraction_start = phi i64 [%w, %point], [%w_next, %past_mark], [%fraction_start, %fraction]
  %f = phi i64 [%w, %point], [%w_next, %past_mark], [%f_next, %fraction]
  %integer = phi i64 [%w_integer, %point], [%w_integer, %past_mark], [%f_grown, %fraction]
  %f_at = getelementptr i8, ptr %text, i64 %f
  %f_byte = load i8, ptr %f_at
  %f_digit = sub i8 %f_byte, 48
  %f_wide = zext i8 %f_digit to i64
  %f_tenfold = mul i64 %integer, 10
  %f_grown = add i64 %f_tenfold, %f_wide
  %f_next = add i64 %f, 1
  %f_is_digit = icmp ult i8 %f_digit, 10
  br i1 %f_is_digit, label %fraction, label %counted

counted:
  %whole_digits = sub i64 %w, %digits_start
  %decimals = sub i64 %f, %fraction_start
  %digits = add i64 %whole_digits, %decimals
  %has_digits = icmp ne i64 %digits, 0
  br i1 %has_digits, label %letter, label %stop

letter:
  %lower_case = or i8 %f_byte, 32
  %is_e = icmp eq i8 %lower_case, 101
  br i1 %is_e, label %exponent, label %length

length:
  %is_short = icmp ule i64 %digits, 15
  br i1 %is_short, label %divide, label %library

; Both numbers are exact as doubles, so their quotient is correctly rounded.
divide:
  %ten_at = getelementptr double, ptr %tens, i64 %decimals
  %ten = load double, ptr %ten_at
  %numerator = sitofp i64 %integer to double
  %size = fdiv double %numerator, %ten
  %size_bits = bitcast double %size to i64
  %sign_bit = shl i64 %minus, 63
  %bits = or i64 %size_bits, %sign_bit
  %quotient = bitcast i64 %bits to double
  br label %number

; Past the exponent's first byte, which may be a sign, and its digits.
exponent:
  %e_first_at = getelementptr i8, ptr %text, i64 %f_next
  %e_first = load i8, ptr %e_first_at
  %e_is_cut = icmp eq i8 %e_first, 0
  br i1 %e_is_cut, label %stop, label %exponent_digit
exponent_digit:
  %e_before = phi i64 [%f_next, %exponent], [%e, %exponent_digit]
  %e = add i64 %e_before, 1
  %e_at = getelementptr i8, ptr %text, i64 %e
  %e_byte = load i8, ptr %e_at
  %e_digit = sub i8 %e_byte, 48
  %e_is_digit = icmp ult i8 %e_digit, 10
  br i1 %e_is_digit, label %exponent_digit, label %library

; The C library goes by the locale's mark, so it counts only if it ends where the number does.
library:
  %long_end = phi i64 [%f, %length], [%e, %exponent_digit]
  %long_end_at = getelementptr i8, ptr %text, i64 %long_end
  %parsed = call double @strtod(ptr %start_at, ptr %library_end)
  %reached = load ptr, ptr %library_end
  %ends_there = icmp eq ptr %reached, %long_end_at
  %zero_if_finite = fsub double %parsed, %parsed
  %is_finite = fcmp oeq double %zero_if_finite, 0.0
  %is_good = and i1 %ends_there, %is_finite
  br i1 %is_good, label %number, label %stop

number:
  %value = phi double [%quotient, %divide], [%parsed, %library]
  %end = phi i64 [%f, %divide], [%long_end, %library]
  %column_start = mul i64 %column, %room
  %slot = add i64 %column_start, %row
  %slot_at = getelementptr double, ptr %out, i64 %slot
  store double %value, ptr %slot_at
  %end_at = getelementptr i8, ptr %text, i64 %end
  %end_byte = load i8, ptr %end_at
  %after_cell = add i64 %end, 1
  %next_column = add i64 %column, 1
  %is_last = icmp eq i64 %next_column, %width
  br i1 %is_last, label %line_done, label %cell_done

cell_done:
  %is_delimiter = icmp eq i8 %end_byte, %delimiter
  br i1 %is_delimiter, label %cell, label %stop

line_done:
  %next_row = add i64 %row, 1
  %is_return = icmp eq i8 %end_byte, 13
  %newline = select i1 %is_return, i64 %after_cell, i64 %end
  %newline_at = getelementptr i8, ptr %text, i64 %newline
  %newline_byte = load i8, ptr %newline_at
  %after_line = add i64 %newline, 1
  %is_newline = icmp eq i8 %newline_byte, 10
  br i1 %is_newline, label %line, label %stop

stop:
  store i64 %line_start, ptr %used
  ret i64 %row
}
