/* Turns the parameter names of table.h into declarations. */
#ifndef SP_CALLS_PARAMETERS_H
#define SP_CALLS_PARAMETERS_H

/* EACH(f, (a, b)) is f(a), f(b). */
#define EACH(f, names) EACH_OF(f, UNPACK names)
#define UNPACK(...) __VA_ARGS__
#define EACH_OF(f, ...)                                                                            \
    EACH_BY(__VA_ARGS__, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, )(f, __VA_ARGS__)
#define EACH_BY(a, b, c, d, e, f, g, h, i, j, k, l, m, count, ...) EACH_##count
#define EACH_1(f, name) f(name)
#define EACH_2(f, name, ...) f(name), EACH_1(f, __VA_ARGS__)
#define EACH_3(f, name, ...) f(name), EACH_2(f, __VA_ARGS__)
#define EACH_4(f, name, ...) f(name), EACH_3(f, __VA_ARGS__)
#define EACH_5(f, name, ...) f(name), EACH_4(f, __VA_ARGS__)
#define EACH_6(f, name, ...) f(name), EACH_5(f, __VA_ARGS__)
#define EACH_7(f, name, ...) f(name), EACH_6(f, __VA_ARGS__)
#define EACH_8(f, name, ...) f(name), EACH_7(f, __VA_ARGS__)
#define EACH_9(f, name, ...) f(name), EACH_8(f, __VA_ARGS__)
#define EACH_10(f, name, ...) f(name), EACH_9(f, __VA_ARGS__)
#define EACH_11(f, name, ...) f(name), EACH_10(f, __VA_ARGS__)
#define EACH_12(f, name, ...) f(name), EACH_11(f, __VA_ARGS__)
#define EACH_13(f, name, ...) f(name), EACH_12(f, __VA_ARGS__)

/* Every parameter of MPI is an integer or a pointer, and travels in one such word. */
#define WORD(name) uintptr_t name

/* A name has one type in all calls of a form. wrappers.c checks them against mpi.h. */
#define DECLARE(name) TYPE_OF_##name name
#define TYPE_OF_in const void *
#define TYPE_OF_expected const void *
#define TYPE_OF_out void *
#define TYPE_OF_count BY_COUNTS(int, MPI_Count)
#define TYPE_OF_in_count BY_COUNTS(int, MPI_Count)
#define TYPE_OF_out_count BY_COUNTS(int, MPI_Count)
#define TYPE_OF_target_count BY_COUNTS(int, MPI_Count)
#define TYPE_OF_peer int
#define TYPE_OF_source int
#define TYPE_OF_root int
#define TYPE_OF_tag int
#define TYPE_OF_out_tag int
#define TYPE_OF_color int
#define TYPE_OF_key int
#define TYPE_OF_reorder int
#define TYPE_OF_unit BY_COUNTS(int, MPI_Aint)
#define TYPE_OF_mode int
#define TYPE_OF_flag int *
#define TYPE_OF_index int *
#define TYPE_OF_indices int *
#define TYPE_OF_done int *
#define TYPE_OF_size_out BY_COUNTS(int, MPI_Count) *
#define TYPE_OF_codes int *
#define TYPE_OF_in_counts const BY_COUNTS(int, MPI_Count) *
#define TYPE_OF_out_counts const BY_COUNTS(int, MPI_Count) *
#define TYPE_OF_in_offsets const BY_COUNTS(int, MPI_Aint) *
#define TYPE_OF_out_offsets const BY_COUNTS(int, MPI_Aint) *
#define TYPE_OF_dimensions const int *
#define TYPE_OF_periods const int *
#define TYPE_OF_degrees const int *
#define TYPE_OF_sources const int *
#define TYPE_OF_destinations const int *
#define TYPE_OF_in_weights const int *
#define TYPE_OF_out_weights const int *
#define TYPE_OF_type MPI_Datatype
#define TYPE_OF_in_type MPI_Datatype
#define TYPE_OF_out_type MPI_Datatype
#define TYPE_OF_target_type MPI_Datatype
#define TYPE_OF_in_types const MPI_Datatype *
#define TYPE_OF_out_types const MPI_Datatype *
#define TYPE_OF_address MPI_Aint
#define TYPE_OF_extent MPI_Aint
#define TYPE_OF_in_addresses const MPI_Aint *
#define TYPE_OF_out_addresses const MPI_Aint *
#define TYPE_OF_offset MPI_Offset
#define TYPE_OF_offset_out MPI_Offset *
#define TYPE_OF_comm MPI_Comm
#define TYPE_OF_bridge MPI_Comm
#define TYPE_OF_new_comm MPI_Comm *
#define TYPE_OF_win MPI_Win
#define TYPE_OF_new_win MPI_Win *
#define TYPE_OF_file MPI_File
#define TYPE_OF_new_file MPI_File *
#define TYPE_OF_handle MPI_Request
#define TYPE_OF_request MPI_Request *
#define TYPE_OF_requests MPI_Request *
#define TYPE_OF_status MPI_Status *
#define TYPE_OF_statuses MPI_Status *
#define TYPE_OF_message MPI_Message *
#define TYPE_OF_op MPI_Op
#define TYPE_OF_group MPI_Group
#define TYPE_OF_info MPI_Info
#define TYPE_OF_infos const MPI_Info *
#define TYPE_OF_text const char *
#define TYPE_OF_words char **
#define TYPE_OF_word_lists char ***

#endif
