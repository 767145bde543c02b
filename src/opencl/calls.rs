//! The calls that a program makes to follow a strategy, in words.

use itertools::Itertools;

use super::{MemFlags, Route, Strategy};
use crate::model::buffer::{Memory, Role};

impl Strategy {
    pub fn calls(&self) -> String {
        let of_shared_memory = match self.memory {
            Memory::Buffer => return format!("{}, then {}", self.creation(), self.transfers()),
            Memory::SvmCoarse => "clSVMAlloc, then clEnqueueSVMMap and clEnqueueSVMUnmap",
            Memory::SvmFine => "clSVMAlloc with CL_MEM_SVM_FINE_GRAIN_BUFFER, used directly",
            Memory::UsmHost => "clHostMemAllocINTEL, used directly",
            Memory::UsmShared => "clSharedMemAllocINTEL, used directly",
            Memory::UsmDevice => "clDeviceMemAllocINTEL, then clEnqueueMemcpyINTEL",
        };
        of_shared_memory.into()
    }

    pub fn creation(&self) -> String {
        if let Some(nv_flags) = self.nv_flags {
            return format!("clCreateBufferNV with NVIDIA's flags set to {nv_flags}");
        }
        let of_role = |&role: &Role| format!("{} for an {role}", self.flags(role));
        match Role::TRANSFERRED.iter().map(|&role| self.flags(role)).all_equal_value() {
            Ok(flags) => format!("clCreateBuffer with {flags}"),
            Err(_) => {
                format!("clCreateBuffer with {}", Role::TRANSFERRED.iter().map(of_role).join(", "))
            }
        }
    }

    fn transfers(&self) -> String {
        let is_uploaded_at_creation = |role| self.flags(role).has_any(MemFlags::COPY_HOST_PTR);
        let copies = "clEnqueueWriteBuffer and clEnqueueReadBuffer";
        let maps = "clEnqueueMapBuffer and clEnqueueUnmapMemObject";
        let only_for_results = "for the results only, since creating a buffer uploads it";
        let needs_no_upload =
            is_uploaded_at_creation(Role::Input) && is_uploaded_at_creation(Role::InOut);
        let calls = match self.route {
            Route::Copy if needs_no_upload => {
                return format!("clEnqueueReadBuffer {only_for_results}");
            }
            Route::Map if needs_no_upload => return format!("{maps} {only_for_results}"),
            Route::Copy => copies.into(),
            Route::Map => maps.into(),
            Route::Pinned => format!(
                "{copies} from a second buffer, made with CL_MEM_ALLOC_HOST_PTR and kept mapped"
            ),
            Route::Staged => {
                format!(
                    "{copies} from several threads, through reused CL_MEM_ALLOC_HOST_PTR chunks"
                )
            }
        };
        if self.copies_at_creation() {
            return format!("{calls}, with no upload to a buffer that has CL_MEM_COPY_HOST_PTR");
        }
        calls
    }
}
