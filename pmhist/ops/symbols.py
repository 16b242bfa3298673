"""Compiled loops that PyTensor's graphs call by name."""

from functools import cache
from typing import Any

from llvmlite.binding import add_symbol
from numba.core import cgutils
from numba.extending import intrinsic


@cache
def native_call(name: str, kernel: Any, argument_types: tuple[Any, ...]) -> Any:
    """A Numba function, compiled once, to which compiled code passes one tuple of arguments.

    Calling it directly would compile a copy into each model, and leave stale copies in PyTensor's
    disk cache after an upgrade.
    """
    kernel.compile(argument_types)
    kernel.disable_compile()  # Calls from Python then convert their arrays to these types, too.
    compiled = kernel.overloads[argument_types]
    add_symbol(name, compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name))
    result_type = compiled.signature.return_type

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        given = cgutils.unpack_tuple(builder, arguments[0])
        casts = zip(given, signature.args[0], argument_types, strict=True)
        values, convention = [context.cast(builder, *each) for each in casts], context.call_conv
        function_type = convention.get_function_type(result_type, argument_types)
        function = cgutils.get_or_insert_function(builder.module, function_type, name)
        status, result = convention.call_function(
            builder, function, result_type, argument_types, values
        )
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)
        return result

    return intrinsic(lambda _, arguments: (result_type(arguments), generate))
